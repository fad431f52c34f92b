# poolkit_compile_options(<target>) gives a target of this project its standard, warnings and
# visibility. Nothing here reaches a user's targets.
function(poolkit_compile_options target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
  set(options
    -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
    -Wno-missing-field-initializers  # Problems are meant to be named in part.
    -fexceptions  # A parent project may have turned them off.
    -ffunction-sections -fdata-sections  # For a program that links with --gc-sections.
    # The order of floating-point operations is part of each operator's definition.
    -ffp-contract=off -fno-fast-math)
  if(POOLKIT_WERROR)
    list(APPEND options -Werror)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${options}>")
endfunction()

# poolkit_precompile(<target> [<system header>...]) parses those headers and the usual standard ones
# once for a target, since they take longer than most of its sources. The machine code is the same.
# It costs as much as parsing them four times, so it pays only in a target of many sources.
function(poolkit_precompile target)
  set(headers algorithm array atomic cmath functional memory optional span sstream vector ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

if(POOLKIT_TSAN)
  add_compile_options(-fsanitize=thread -O1 -g1 -UNDEBUG)
  add_link_options(-fsanitize=thread)
endif()
