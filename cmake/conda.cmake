# Installs conda-forge packages, each in a prefix of its own so that versions can coexist.

option(WEFT_USE_CONDA "Take missing dependencies from conda-forge, if micromamba, mamba or conda is there" ON)

# Sets `prefix_variable` to a prefix that holds `package` (NAME=VERSION), or to nothing if there can be none.
function(weft_conda_install package prefix_variable)
  set(${prefix_variable} "" PARENT_SCOPE)
  if(NOT WEFT_USE_CONDA)
    return()
  endif()

  string(REPLACE "=" "-" folder ${package})
  # Weft's own builds share the checkout's folder. A parent project's sources are not ours to write to.
  if(PROJECT_IS_TOP_LEVEL)
    set(prefix ${PROJECT_SOURCE_DIR}/.deps/${folder})
  else()
    set(prefix ${PROJECT_BINARY_DIR}/deps/${folder})
  endif()
  file(LOCK ${prefix}.lock GUARD FUNCTION)
  if(NOT EXISTS ${prefix}/.complete)
    find_program(conda NAMES micromamba mamba conda NO_CACHE)
    if(NOT conda)
      return()
    endif()
    message(STATUS "Installing ${package} from conda-forge")
    file(REMOVE_RECURSE ${prefix})
    execute_process(
      COMMAND ${conda} create --yes --quiet --prefix ${prefix} --override-channels --channel conda-forge ${package}
      RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
    if(failed)
      message(WARNING "weft: ${conda} could not install ${package}, so its upstream release is next.\n${log}")
      return()
    endif()
    file(TOUCH ${prefix}/.complete)
  endif()
  set(${prefix_variable} ${prefix} PARENT_SCOPE)
endfunction()

# conda-forge's C++ libraries may need a newer libstdc++ than the compiler's. One is installed beside them.
function(weft_link_conda_runtime target)
  get_target_property(library ${target} LOCATION)
  cmake_path(GET library PARENT_PATH folder)
  if(EXISTS ${folder}/../conda-meta)
    target_link_directories(${target} INTERFACE ${folder})
  endif()
endfunction()
