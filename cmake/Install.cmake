# Installs the library, its headers, and the files that find_package and pkg-config read.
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

# Paths are relative to the file itself, so the installed tree can be moved.
file(RELATIVE_PATH pc_includedir
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_cflags "")
set(pc_libs "")
if(BUILD_SHARED_LIBS)
  set(pc_cflags -DPOOLKIT_SHARED)
else()
  if(POOLKIT_OPENMP)
    string(APPEND pc_libs " ${OpenMP_CXX_FLAGS}")
  endif()
  if(POOLKIT_CUDA)
    string(APPEND pc_libs " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -ldl -lrt -pthread")
  endif()
endif()
configure_file(cmake/poolkit.pc.in poolkit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/poolkit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
