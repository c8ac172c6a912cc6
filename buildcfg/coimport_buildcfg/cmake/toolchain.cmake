# Not a real toolchain: the one hook that reaches a CMake which a setup.py starts without CMAKE_ARGS.
include("${CMAKE_CURRENT_LIST_DIR}/inject.cmake")
