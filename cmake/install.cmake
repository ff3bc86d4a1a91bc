# What `cmake --install` puts under the prefix. Each program is a component, and so a package, of its own name.

# gputally_install(PROGRAM DASHES): DASHES is how its `manual` and `completion` are spelled, as commands or as flags.
function(gputally_install program dashes)
  set(share "${PROJECT_BINARY_DIR}/share/${program}")
  set(script "${PROJECT_SOURCE_DIR}/cmake/write_usage.cmake")
  add_custom_command(
    OUTPUT "${share}.written"
    COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:${program}>" "-DDASHES=${dashes}" "-DINTO=${share}" -P "${script}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${share}.written"
    DEPENDS ${program} "${script}"
    COMMENT "Writing the manual pages and completions of ${program}"
    VERBATIM)
  add_custom_target(${program}-usage ALL DEPENDS "${share}.written")
  add_dependencies(programs ${program}-usage)

  # The tarball keeps the libraries there that differ from one distribution to the next.
  set_target_properties(${program} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/gputally")
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${program})
  install(TARGETS ${program})
  install(DIRECTORY "${share}/" TYPE DATA)
  install(FILES deploy/systemd/${program}.service DESTINATION lib/systemd/system)
endfunction()

gputally_install(gputally-agent "--")
install(FILES deploy/systemd/agent.env DESTINATION "${CMAKE_INSTALL_DATADIR}/gputally" COMPONENT gputally-agent)

gputally_install(gputally "")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gputally)
# kubectl runs any program of such a name as a plugin.
file(CREATE_LINK gputally "${PROJECT_BINARY_DIR}/kubectl-gputally" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/kubectl-gputally" TYPE BIN)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME gputally.conf)
install(FILES deploy/systemd/config.yaml DESTINATION "${CMAKE_INSTALL_DATADIR}/gputally")
install(FILES deploy/helm/gputally/files/grafana.json DESTINATION "${CMAKE_INSTALL_DATADIR}/gputally")
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN "*.py" EXCLUDE PATTERN __pycache__ EXCLUDE)
