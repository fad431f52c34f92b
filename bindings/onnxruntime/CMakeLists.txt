# The plug-in needs ONNX Runtime's headers and links nothing of it. Without them it is left out,
# unless ONNXRUNTIME_ROOT has asked for it.
set(ONNXRUNTIME_ROOT "" CACHE PATH "Where ONNX Runtime has its include and lib folders")
if(NOT ONNXRUNTIME_ROOT)
  set(ONNXRUNTIME_ROOT "$ENV{ONNXRUNTIME_ROOT}")
endif()
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h HINTS ${ONNXRUNTIME_ROOT}/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ONNXRUNTIME_INCLUDE_DIR)
  file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h api_version
       REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()
if(NOT api_version GREATER_EQUAL 24)
  if(ONNXRUNTIME_ROOT)
    message(FATAL_ERROR "${ONNXRUNTIME_ROOT} has no headers of ONNX Runtime 1.24 or later. "
                        "conda-forge's onnxruntime-cpp has them.")
  elseif(SKBUILD)
    message(WARNING "This package will lack the ONNX Runtime plug-in, since the runtime's headers "
                    "were not found. `make wheel` builds a package that has it.")
  else()
    message(STATUS "No ONNX Runtime plug-in: set ONNXRUNTIME_ROOT to build it")
  endif()
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(poolkit_onnxruntime MODULE ${sources})
poolkit_compile_options(poolkit_onnxruntime)
poolkit_precompile(poolkit_onnxruntime onnxruntime_cxx_api.h)
target_compile_definitions(poolkit_onnxruntime PRIVATE ORT_API_MANUAL_INIT)  # It links no runtime.
target_include_directories(poolkit_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(poolkit_onnxruntime PRIVATE poolkit)

# poolkit.onnx looks for it beside the Python module.
if(TARGET poolkit_python)
  get_target_property(package_dir poolkit_python LIBRARY_OUTPUT_DIRECTORY)
  set_target_properties(poolkit_onnxruntime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package_dir})
  add_dependencies(poolkit_python poolkit_onnxruntime)
endif()
set_target_properties(poolkit_onnxruntime PROPERTIES INSTALL_RPATH $ORIGIN)
if(SKBUILD)
  install(TARGETS poolkit_onnxruntime LIBRARY DESTINATION poolkit COMPONENT python)
else()
  install(TARGETS poolkit_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# The example is an application, so it does link the runtime.
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${ONNXRUNTIME_ROOT}/lib)
if(POOLKIT_TESTS AND NOT ONNXRUNTIME_LIBRARY)
  message(WARNING "libonnxruntime was not found, so the plug-in's example is left out.")
elseif(POOLKIT_TESTS)
  add_executable(onnxruntime_example ${PROJECT_SOURCE_DIR}/examples/onnxruntime.cc)
  poolkit_compile_options(onnxruntime_example)
  target_include_directories(onnxruntime_example SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(onnxruntime_example PRIVATE ${ONNXRUNTIME_LIBRARY})
  # The runtime may bring a newer libstdc++ than the compiler's, and finds it when it is loaded.
  target_link_options(onnxruntime_example PRIVATE LINKER:--allow-shlib-undefined)
  add_dependencies(onnxruntime_example poolkit_onnxruntime)
  add_test(NAME onnxruntime_example COMMAND onnxruntime_example $<TARGET_FILE:poolkit_onnxruntime>)
  set_tests_properties(onnxruntime_example PROPERTIES PASS_REGULAR_EXPRESSION
                       "RoiAlign runs on PoolkitExecutionProvider\n3.5 5.5 11.5 13.5 \n")
endif()
