#include "formats/remote_write_reader.h"

#include <fmt/core.h>
#include <snappy.h>

#include <protozero/pbf_reader.hpp>

#include "base/text.h"
#include "formats/limits.h"

namespace gputally {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

constexpr std::uint32_t kFirstMessage = tag_and_type(1, pbf_wire_type::length_delimited);
constexpr std::uint32_t kSecondMessage = tag_and_type(2, pbf_wire_type::length_delimited);

std::string_view view_of(protozero::data_view data) { return {data.data(), data.size()}; }

Point read_sample(pbf_reader sample) {
  Point point;
  while (sample.next()) {
    switch (sample.tag_and_type()) {
      case tag_and_type(1, pbf_wire_type::fixed64): point.value = sample.get_double(); break;
      case tag_and_type(2, pbf_wire_type::varint): point.at = sample.get_int64(); break;
      default: sample.skip();
    }
  }
  return point;
}

// Nearly all of a message is labels of under 128 bytes, which take this long to pass over.
std::size_t length_of_short_labels(std::string_view message) {
  std::size_t length = 0;
  while (length + 2 <= message.size() && message[length] == kFirstMessage) {
    const auto size = static_cast<std::uint8_t>(message[length + 1]);
    if (size >= 0x80 || length + 2 + size > message.size()) break;
    length += 2U + size;
  }
  return length;
}

// The label bytes run to the end of the last label. In the rare message with samples in between they are unique,
// and so only slower.
void read_series(protozero::data_view message, WrittenSeries& series) {
  const std::size_t skipped = length_of_short_labels(view_of(message));
  series.label_bytes = {message.data(), skipped};
  series.samples.clear();
  for (pbf_reader fields(message.data() + skipped, message.size() - skipped); fields.next();) {
    const std::uint32_t field = fields.tag_and_type();
    if (field == kSecondMessage) {
      series.samples.push_back(read_sample(fields.get_message()));
    } else {
      fields.skip();
      if (field == kFirstMessage) series.label_bytes = {message.data(), message.size() - fields.length()};
    }
  }
}

}  // namespace

Status read_write_request(std::string_view body, std::size_t limit,
                          const std::function<void(const WrittenSeries&)>& visit) {
  const auto not_snappy = [] {
    return invalid("the body is not in snappy's block format", "Send Prometheus remote write 1.0.");
  };
  std::size_t size = 0;
  if (!snappy::GetUncompressedLength(body.data(), body.size(), &size)) return not_snappy();
  if (size > limit) {
    return fail(ErrorKind::kLimit, fmt::format("the body unpacks to {} bytes, more than the limit of {}", size, limit),
                "Lower max_samples_per_send.");
  }
  thread_local std::string unpacked;
  if (unpacked.size() < size) unpacked.resize(size);
  if (!snappy::RawUncompress(body.data(), body.size(), unpacked.data())) return not_snappy();
  WrittenSeries series;
  try {
    for (pbf_reader request(unpacked.data(), size); request.next();) {
      if (request.tag_and_type() != kFirstMessage) {
        request.skip();
        continue;
      }
      read_series(request.get_view(), series);
      visit(series);
    }
  } catch (const protozero::exception& error) {
    return invalid(fmt::format("the body is not a WriteRequest ({})", error.what()),
                   "Send Prometheus remote write 1.0.");
  }
  return {};
}

Result<Labels> parse_label_bytes(std::string_view bytes) {
  Labels labels;
  std::size_t count = 0;
  try {
    for (pbf_reader fields(bytes.data(), bytes.size()); fields.next(1, pbf_wire_type::length_delimited);) {
      std::string_view name;
      std::string_view value;
      for (pbf_reader label = fields.get_message(); label.next();) {
        const std::uint32_t field = label.tag_and_type();
        if (field == kFirstMessage || field == kSecondMessage) {
          (field == kFirstMessage ? name : value) = view_of(label.get_view());
        } else {
          label.skip();
        }
      }
      if (++count > kMaxLabels)
        return invalid(fmt::format("a series has more than the limit of {} labels", kMaxLabels));
      if (name.empty() || labels.has(name))
        return invalid(fmt::format("the label name '{}' is empty or repeated", excerpt(name)));
      labels.set(name, value);
    }
  } catch (const protozero::exception& error) {
    return invalid(fmt::format("a label is not well formed ({})", error.what()));
  }
  if (labels.metric().empty()) return invalid("a series has no __name__");
  return labels;
}

}  // namespace gputally
