# An initial-cache script. A project may use any of these hooks itself, so take all that are still free.
foreach(_coimport_hook CMAKE_PROJECT_INCLUDE_BEFORE CMAKE_PROJECT_INCLUDE CMAKE_USER_MAKE_RULES_OVERRIDE_CXX)
  if(NOT DEFINED ${_coimport_hook})
    set(${_coimport_hook} "${CMAKE_CURRENT_LIST_DIR}/inject.cmake" CACHE FILEPATH "")
  endif()
endforeach()
