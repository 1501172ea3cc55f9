cmake_minimum_required(VERSION 3.24)
project(forestep LANGUAGES CXX)

option(FORESTEP_DISPATCH "Pick vector instructions at run time" ON)
option(FORESTEP_UNITY "Compile each area as one unit: a quicker build, but slower rebuilds" OFF)
option(FORESTEP_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The job shop's bindings are called once a plan, and the others on every bar or step.
file(GLOB_RECURSE cold CONFIGURE_DEPENDS cpp/bindings/jobshop/*.cpp cpp/bindings/module.cpp)
file(GLOB_RECURSE hot CONFIGURE_DEPENDS cpp/core/*.cpp cpp/bindings/*.cpp)
list(REMOVE_ITEM hot ${cold})
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)

add_library(hot OBJECT ${hot})
set_target_properties(hot PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_link_libraries(hot PUBLIC settings pybind11::module Threads::Threads)

# An object library is linked first, so of an inline function that both have, the hot copy is kept.
pybind11_add_module(_core NO_EXTRAS ${cold})
target_link_libraries(_core PRIVATE hot)

# Much of a file's compile time goes into the headers of pybind11 and the standard library, and the
# files of one unit share that work.
function(compile_together group)
  file(GLOB_RECURSE files ${ARGN})
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
endfunction()
set_target_properties(hot _core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
if(FORESTEP_UNITY)
  compile_together(bindings cpp/bindings/*.cpp)
  compile_together(kernels cpp/core/*.cpp)
  compile_together(jobshop cpp/core/jobshop/*.cpp)
  compile_together(broker cpp/core/trading/*.cpp)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # By default gcc spends a tenth of its time on collecting garbage in units this large.
    target_compile_options(settings INTERFACE --param=ggc-min-heapsize=524288)
  endif()
endif()
# An order passes through all the broker's files, and as one unit their functions inline.
file(GLOB broker cpp/core/trading/*.cpp cpp/core/trading/execution/*.cpp)
set_source_files_properties(${broker} PROPERTIES UNITY_GROUP broker)

# Fused multiply-add would make results differ between processors.
if(MSVC)
  target_compile_options(settings INTERFACE /bigobj /clang:-ffp-contract=off /clang:-fno-math-errno)
else()
  target_compile_options(settings INTERFACE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

if(FORESTEP_DISPATCH)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles([[
    #ifndef __x86_64__
    #error AVX2 is for x86-64 alone.
    #endif
    __attribute__((target("avx2,fma"))) int twice(int x) { return 2 * x; }
    int main() { return twice(0); }
  ]] FORESTEP_CAN_DISPATCH)
  if(FORESTEP_CAN_DISPATCH)
    target_compile_definitions(settings INTERFACE FORESTEP_DISPATCH)
  endif()
endif()

if(FORESTEP_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=undefined)
  target_compile_options(settings INTERFACE ${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
  # Optimising instrumented pybind11 code takes minutes a file.
  file(GLOB_RECURSE bindings cpp/bindings/*.cpp)
  set_source_files_properties(${bindings} PROPERTIES COMPILE_OPTIONS -O0)
  target_link_options(_core PRIVATE ${sanitizers})
endif()

install(TARGETS _core LIBRARY DESTINATION forestep)
