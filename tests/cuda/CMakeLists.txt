# The same tests make two programs: one for a GPU, and one in which the host emulates it.
add_library(gpu_tests OBJECT EXCLUDE_FROM_ALL
  on_gpu.cc roi_problem.cc max_pool_test.cc spans_test.cc roi_align_test.cc
  rotated_and_3d_test.cc roi_pool_test.cc)
poolkit_test_options(gpu_tests)
target_link_libraries(gpu_tests PUBLIC poolkit_test_support)
set(src ${PROJECT_SOURCE_DIR}/src)

if(POOLKIT_CUDA)
  find_package(CUDAToolkit REQUIRED)
  # A shared libpoolkit hides footprint_of.
  add_executable(cuda_device_test real_gpu.cc ${src}/core/footprint.cc)
  poolkit_test_options(cuda_device_test)
  target_link_libraries(cuda_device_test PRIVATE gpu_tests CUDA::cudart_static)
  add_test(NAME cuda_device COMMAND cuda_device_test)
  set_tests_properties(cuda_device PROPERTIES LABELS gpu)

  add_executable(cuda_no_gpu_test no_gpu_test.cc)
  poolkit_test_options(cuda_no_gpu_test)
  target_link_libraries(cuda_no_gpu_test PRIVATE poolkit_test_support)
  add_test(NAME cuda_no_gpu COMMAND cuda_no_gpu_test)
  set_tests_properties(cuda_no_gpu PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
endif()

if(POOLKIT_CUDA_EMULATION)
  if(BUILD_SHARED_LIBS)
    message(FATAL_ERROR "POOLKIT_CUDA_EMULATION needs -DBUILD_SHARED_LIBS=OFF.")
  endif()
  # The kernels are compiled as C++. The linker then has no need of the library's cuda/absent.cc.
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${src}/cuda/*.cu ${src}/cuda/*.cc)
  list(FILTER kernels EXCLUDE REGEX "/absent.cc$")
  add_executable(cuda_emulation_test
    ${kernels}  # First, so that the linker keeps their instrumented copies of inline functions.
    emulated_gpu.cc emulator/emulator.cc emulator/global_memory.cc emulator/emulator_test.cc)
  poolkit_compile_options(cuda_emulation_test)
  target_include_directories(cuda_emulation_test PRIVATE .)
  target_link_libraries(cuda_emulation_test PRIVATE gpu_tests)

  # Only the kernels are under test, and instrumenting or optimising the rest would double the
  # build. A 32-bit offset that overflows is caught as undefined behaviour.
  set(sanitize -fsanitize=address,signed-integer-overflow,bounds,shift,integer-divide-by-zero
               -fno-sanitize-recover=all)
  target_compile_options(cuda_emulation_test PRIVATE -Og)
  target_link_options(cuda_emulation_test PRIVATE ${sanitize})
  set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${sanitize};-g1")
  set_source_files_properties(emulator/emulator.cc emulator/global_memory.cc
                              PROPERTIES COMPILE_OPTIONS -O2)
  add_test(NAME cuda_emulation COMMAND cuda_emulation_test)
endif()
