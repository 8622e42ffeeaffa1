# Fills FOLDER with Fashion-MNIST, from Debian's package where apt can get it and otherwise from its makers' site.
cmake_minimum_required(VERSION 3.25)

set(site http://fashion-mnist.s3-website.eu-central-1.amazonaws.com)

# SHA-256 of each file's content. Debian's gzip files differ from the makers', so those have no one checksum.
set(names train-images-idx3-ubyte train-labels-idx1-ubyte t10k-images-idx3-ubyte t10k-labels-idx1-ubyte)
set(checksums
  c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
  bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
  5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
  0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34)

set(scratch ${FOLDER}.partial)
set(gzipped ${scratch}/usr/share/datasets/fashion-mnist)

include(${CMAKE_CURRENT_LIST_DIR}/fetch_debian.cmake)

function(fetch_from_makers name)
  message(NOTICE "Downloading ${site}/${name}.gz")
  file(DOWNLOAD ${site}/${name}.gz ${gzipped}/${name}.gz STATUS status INACTIVITY_TIMEOUT 60)
  list(POP_FRONT status failed reason)
  if(failed)
    message(FATAL_ERROR "weft: Fashion-MNIST came neither from apt nor from ${site}: ${reason}. "
                        "Put its four files in a folder, and name that with data=FOLDER.")
  endif()
endfunction()

file(LOCK ${FOLDER}.lock)
if(EXISTS ${FOLDER})
  return()
endif()

message(NOTICE "Fetching Fashion-MNIST (30 MB) into ${FOLDER}")
file(REMOVE_RECURSE ${scratch})
file(MAKE_DIRECTORY ${scratch}/checked)
weft_fetch_debian(dataset-fashion-mnist ${scratch})
foreach(name checksum IN ZIP_LISTS names checksums)
  if(NOT EXISTS ${gzipped}/${name}.gz)
    fetch_from_makers(${name})
  endif()
  execute_process(COMMAND gzip -dc ${gzipped}/${name}.gz OUTPUT_FILE ${scratch}/checked/${name})
  file(SHA256 ${scratch}/checked/${name} actual)
  if(NOT actual STREQUAL checksum)
    message(FATAL_ERROR "weft: the content of ${gzipped}/${name}.gz has SHA-256 ${actual}, not ${checksum}.")
  endif()
endforeach()

# FOLDER appears whole or not at all, so an interrupted run is simply repeated.
file(RENAME ${scratch}/checked ${FOLDER})
file(REMOVE_RECURSE ${scratch})
