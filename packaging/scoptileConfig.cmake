# find_package(scoptile REQUIRED)
# target_link_libraries(my_target PRIVATE scoptile::scoptile)
#
# The variable SCOPTILE_OPTIONS holds the option list for C and C++.

if(TARGET scoptile::scoptile)
  return()
endif()

# Asks the command, so that CMake and every other build get the same flags.
function(_scoptile_ask result)
  execute_process(
    COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin/scoptile" flags ${ARGN}
      "--config-dir=${CMAKE_BINARY_DIR}/CMakeFiles" "--options=${options}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    OUTPUT_VARIABLE output ERROR_VARIABLE error RESULT_VARIABLE status
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    set(problem "${error}" PARENT_SCOPE)
  endif()
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

function(_scoptile_warn_if_idle language)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  get_directory_property(directory_flags COMPILE_OPTIONS)
  set(flags "${CMAKE_${language}_FLAGS} ${CMAKE_${language}_FLAGS_${type}} ${directory_flags}")
  if(NOT CMAKE_CONFIGURATION_TYPES AND NOT flags MATCHES "-O([234]|fast)")
    message(WARNING "scoptile stays off below -O2: configure with -DCMAKE_BUILD_TYPE=Release.")
  endif()
endfunction()

function(_scoptile_define_target)
  set(all_flags "")
  set(problem "")
  foreach(language IN ITEMS C CXX Fortran)
    if(CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
      set(host clang)
      set(options "${SCOPTILE_OPTIONS}")
    elseif(CMAKE_${language}_COMPILER_ID STREQUAL "LLVMFlang")
      set(host flang)
      set(options "")
    else()
      continue()
    endif()
    string(REGEX MATCH "^[0-9]+" major "${CMAKE_${language}_COMPILER_VERSION}")
    _scoptile_ask(flags --for=${host} --llvm=${major})
    separate_arguments(flags UNIX_COMMAND "${flags}")
    foreach(flag IN LISTS flags)
      list(APPEND all_flags "$<$<COMPILE_LANGUAGE:${language}>:${flag}>")
    endforeach()

    # A new plugin or script configures again; that changes the flags, which rebuilds the objects.
    _scoptile_ask(inputs --for=${host} --llvm=${major} --inputs)
    string(REPLACE ":" ";" inputs "${inputs}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
    set(served ${language})
  endforeach()

  if(NOT all_flags AND NOT problem)
    set(problem "scoptile needs clang or flang: configure with -DCMAKE_C_COMPILER=clang-@LLVM@.")
  endif()
  if(problem)
    set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE PARENT_SCOPE)
    set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "${problem}" PARENT_SCOPE)
    return()
  endif()
  _scoptile_warn_if_idle(${served})
  add_library(scoptile::scoptile INTERFACE IMPORTED)
  set_property(TARGET scoptile::scoptile PROPERTY INTERFACE_COMPILE_OPTIONS ${all_flags})
endfunction()

_scoptile_define_target()
