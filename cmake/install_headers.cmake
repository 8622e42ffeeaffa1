# Installs the files and folders in ARGN under `destination`, from whichever include folder of `target` has them.
function(weft_install_headers_of target destination)
  foreach(path IN LISTS ARGN)
    cmake_path(GET path PARENT_PATH parent)
    install(CODE "
      unset(found)
      set(folders [[$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>]])
      find_file(found ${path} PATHS \${folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)
      set(destination [[${destination}/${parent}]])
      cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
      file(INSTALL \"\${found}\" DESTINATION \"\${destination}\" FOLLOW_SYMLINK_CHAIN MESSAGE_NEVER)")
  endforeach()
endfunction()
