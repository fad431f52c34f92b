# Installs the library, its headers, and the files that find_package(poolkit) reads.
include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/poolkit)
install(TARGETS poolkit EXPORT poolkit-targets)
install(DIRECTORY include/poolkit TYPE INCLUDE)
install(EXPORT poolkit-targets NAMESPACE poolkit:: DESTINATION ${config_dir})

configure_package_config_file(cmake/poolkit-config.cmake.in poolkit-config.cmake
                              INSTALL_DESTINATION ${config_dir})
# Every version serves the programs written for earlier ones; tests/release holds it to that.
write_basic_package_version_file(poolkit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/poolkit-config.cmake
              ${PROJECT_BINARY_DIR}/poolkit-config-version.cmake DESTINATION ${config_dir})
