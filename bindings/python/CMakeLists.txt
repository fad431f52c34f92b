find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "nanobind is not installed. Run: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

nanobind_add_module(poolkit_python NB_DOMAIN poolkit NB_SUPPRESS_WARNINGS
                    native/module.cc native/planners.cc native/tensors.cc)
poolkit_compile_options(poolkit_python)
# nanobind's own sources may be compiled as one, which takes a third of the time.
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(poolkit_python PRIVATE poolkit::poolkit)

set(package_dir ${PROJECT_BINARY_DIR}/python/poolkit)
set_target_properties(poolkit_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package_dir})

if(SKBUILD)
  install(TARGETS poolkit_python LIBRARY DESTINATION poolkit COMPONENT python)
else()
  # Links to the sources make <build>/python importable, and edits take effect without a build.
  file(MAKE_DIRECTORY ${package_dir})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/poolkit poolkit/*)
  list(REMOVE_ITEM entries __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/poolkit/${entry} ${package_dir}/${entry} SYMBOLIC)
  endforeach()
endif()
