// For LD_PRELOAD. With GPUTALLY_FAKE_CLOCK="START SPEED", the time of day runs SPEED times as fast from the Unix second
// START on, alike in every process. Timeouts and sleeps keep their real length.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones.
extern "C" int clock_gettime(clockid_t clock, timespec* out) {
  const auto status = static_cast<int>(syscall(SYS_clock_gettime, clock, out));
  const char* setting = std::getenv("GPUTALLY_FAKE_CLOCK");
  if (status != 0 || clock != CLOCK_REALTIME || setting == nullptr) return status;
  constexpr long kBillion = 1'000'000'000;
  char* rest = nullptr;
  const long start = std::strtol(setting, &rest, 10);
  const long passed = ((out->tv_sec - start) * kBillion + out->tv_nsec) * std::strtol(rest, nullptr, 10);
  *out = {start + passed / kBillion, passed % kBillion};
  return 0;
}
