# cmake -DPROGRAM=FILE -DDASHES=[--] -DINTO=DIR -P write_usage.cmake
# Asks a program for its manual pages and completions, and lays them out as under share/.
cmake_minimum_required(VERSION 3.22)
cmake_path(GET PROGRAM FILENAME name)

function(write path)
  execute_process(COMMAND "${PROGRAM}" ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE "${INTO}/${path}" "${text}")
endfunction()

file(REMOVE_RECURSE "${INTO}")
write(bash-completion/completions/${name} ${DASHES}completion bash)
write(zsh/site-functions/_${name} ${DASHES}completion zsh)
write(fish/vendor_completions.d/${name}.fish ${DASHES}completion fish)
write(man/man1/${name}.1 ${DASHES}manual)

# The first page refers to one for each command.
file(READ "${INTO}/man/man1/${name}.1" page)
string(REPLACE "\\" "" page "${page}")
string(REGEX MATCHALL "See fB${name}-[a-z-]+fR" references "${page}")
list(TRANSFORM references REPLACE "See fB${name}-(.+)fR" "\\1")
foreach(command IN LISTS references)
  write(man/man1/${name}-${command}.1 manual ${command})
endforeach()
