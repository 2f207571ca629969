# find_package(Mcufit) defines two functions:
#
#   mcufit_add_library(<target> <spec>... [CORE <core> | PORTABLE] [HEADER_ONLY])
#   mcufit_target_sources(<target> <spec>... [CORE <core> | PORTABLE] [HEADER_ONLY])
#
# The C is generated while CMake configures, because only the spec knows its kernel's name and its
# data files. A build configures again when any of them changes.
include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "mcufit needs CMake 3.19 or later.")
endif()
cmake_policy(VERSION 3.19...3.25)

# The hints lead from site-packages to its own scripts, so an IDE needs no activated environment.
find_program(MCUFIT_EXECUTABLE mcufit
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../Scripts"
  DOC "The mcufit command"
  NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# Appends the strings of a JSON object's array to a list.
function(_mcufit_append list json key)
  string(JSON count LENGTH "${json}" ${key})
  math(EXPR last "${count} - 1")
  foreach(index RANGE ${last})
    string(JSON path GET "${json}" ${key} ${index})
    file(TO_CMAKE_PATH "${path}" path)
    list(APPEND ${list} "${path}")
  endforeach()
  set(${list} "${${list}}" PARENT_SCOPE)
endfunction()

# Compiles the specs' C as part of an existing target, with that target's flags.
function(mcufit_target_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HEADER_ONLY;PORTABLE" "CORE" "")
  if(NOT arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "mcufit: expected <target> <spec>... [CORE <core> | PORTABLE] [HEADER_ONLY].")
  endif()
  set(flags "")
  if(arg_CORE)
    list(APPEND flags --core "${arg_CORE}")
  endif()
  if(arg_PORTABLE)
    list(APPEND flags --portable)
  endif()
  if(arg_HEADER_ONLY)
    list(APPEND flags --header-only)
  endif()

  get_target_property(folder ${target} BINARY_DIR)
  set(folder "${folder}/mcufit/${target}")
  get_property(files TARGET ${target} PROPERTY MCUFIT_FILES)
  set(inputs "${MCUFIT_EXECUTABLE}")
  foreach(spec IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(spec "${spec}" ABSOLUTE)
    message(STATUS "Generating C from ${spec}")
    execute_process(COMMAND "${MCUFIT_EXECUTABLE}" generate "${spec}" -o "${folder}" ${flags} --json
      RESULT_VARIABLE status OUTPUT_VARIABLE json ERROR_VARIABLE error)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "${MCUFIT_EXECUTABLE} failed (${status}):\n ${error}")
    endif()
    string(JSON notes LENGTH "${json}" notes)
    while(notes GREATER 0)
      math(EXPR notes "${notes} - 1")
      string(JSON note GET "${json}" notes ${notes})
      message(NOTICE "mcufit: ${spec}: ${note}")
    endwhile()
    string(JSON kernel GET "${json}" kernel)
    if("${folder}/${kernel}.h" IN_LIST files)
      message(FATAL_ERROR "mcufit: ${target} has two kernels named ${kernel}. Set `name` in ${spec}.")
    endif()
    _mcufit_append(files "${json}" files)
    _mcufit_append(inputs "${json}" sources)
  endforeach()
  set_property(TARGET ${target} PROPERTY MCUFIT_FILES ${files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} ${files})
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [[${CMAKE_SOURCE_DIR}]] CALL _mcufit_sweep [[${target}]] [[${folder}]])")

  get_target_property(type ${target} TYPE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  else()
    target_sources(${target} PRIVATE ${files})
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  endif()
endfunction()

# Removes what a renamed or dropped kernel left behind, so that nothing can still include it.
function(_mcufit_sweep target folder)
  get_property(files TARGET ${target} PROPERTY MCUFIT_FILES)
  file(GLOB found "${folder}/*.[ch]")
  list(REMOVE_ITEM found ${files})
  if(found)
    file(REMOVE ${found})
  endif()
endfunction()

# Makes a library of the specs' C. Linking to it brings its headers.
function(mcufit_add_library target)
  if("HEADER_ONLY" IN_LIST ARGN)
    add_library(${target} INTERFACE)
  else()
    add_library(${target} STATIC)
    set_target_properties(${target} PROPERTIES C_STANDARD 99)
  endif()
  mcufit_target_sources(${target} ${ARGN})
endfunction()
