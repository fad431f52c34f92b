find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
                                             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "nanobind is not installed. Run: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

# STABLE_ABI takes effect only where pip asks for it, from Python 3.12 on.
nanobind_add_module(poolkit_python STABLE_ABI NB_DOMAIN poolkit NB_SUPPRESS_WARNINGS
                    native/module.cc native/planners.cc native/tensors.cc)
poolkit_compile_options(poolkit_python)
# nanobind's own sources may be compiled as one, which takes a third of the time.
get_target_property(nanobind_library poolkit_python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind-static)
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(poolkit_python PRIVATE poolkit::poolkit)

set(package_dir ${PROJECT_BINARY_DIR}/python/poolkit)
set_target_properties(poolkit_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package_dir})

if(SKBUILD)
  install(TARGETS poolkit_python LIBRARY DESTINATION poolkit COMPONENT python)
  if(POOLKIT_BUNDLE_OPENMP)
    # Under the same name as PyTorch's copy, a process loads only one of them. auditwheel would
    # rename it, and then each runtime's idle threads would spin on the other's cores.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.so.1
                    OUTPUT_VARIABLE libgomp OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(REAL_PATH ${libgomp} libgomp)
    install(FILES ${libgomp} DESTINATION poolkit RENAME libgomp.so.1 COMPONENT python)
    set_target_properties(poolkit_python PROPERTIES INSTALL_RPATH $ORIGIN)
  endif()
else()
  # Links to the sources make <build>/python importable, and edits take effect without a build.
  file(MAKE_DIRECTORY ${package_dir})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/poolkit poolkit/*)
  list(REMOVE_ITEM entries __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/poolkit/${entry} ${package_dir}/${entry} SYMBOLIC)
  endforeach()
endif()
