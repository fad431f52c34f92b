# Adds the CUDA back end to the library. The root enables the language, through cmake/Cuda.cmake.
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu *.cc)
list(FILTER cuda_sources EXCLUDE REGEX "/absent.cc$")
add_library(poolkit_cuda OBJECT ${cuda_sources})
poolkit_compile_options(poolkit_cuda)
set_target_properties(poolkit_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON CUDA_VISIBILITY_PRESET hidden)
target_include_directories(poolkit_cuda PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
# The kernels throw Error, which must be as visible here as in the rest of a shared library.
target_compile_definitions(poolkit_cuda PRIVATE
  $<TARGET_PROPERTY:poolkit,INTERFACE_COMPILE_DEFINITIONS>)

set(options
  --expt-relaxed-constexpr
  # The order and rounding of floating-point operations is part of each operator's definition.
  --fmad=false --prec-div=true --ftz=false
  -Xptxas=--warn-on-spills)
# Other local memory means an array that was meant to live in registers. Only CUDA's own sine and
# cosine keep one there, for huge angles.
list(FILTER cuda_sources INCLUDE REGEX "\\.cu$")
list(FILTER cuda_sources EXCLUDE REGEX "/roi_align_rotated/")
set_source_files_properties(${cuda_sources} PROPERTIES
  COMPILE_OPTIONS -Xptxas=--warn-on-local-memory-usage)
if(POOLKIT_WERROR)
  list(APPEND options --Werror=all-warnings -Xptxas=--warning-as-error)
endif()
target_compile_options(poolkit_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${options}>")

# With the runtime linked statically, the library loads and serves the CPU where there is no driver.
target_sources(poolkit PRIVATE $<TARGET_OBJECTS:poolkit_cuda>)
target_link_libraries(poolkit PRIVATE CUDA::cudart_static)
