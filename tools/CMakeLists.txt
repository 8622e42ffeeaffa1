# Programs for `./dev parity`, `./dev sharding` and `./dev ulps`, each built only when it is named.

add_executable(vit_logits EXCLUDE_FROM_ALL vit_logits.cpp)
target_include_directories(vit_logits PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(vit_logits PRIVATE weft_development)

add_executable(resnet_logits EXCLUDE_FROM_ALL resnet_logits.cpp)
target_include_directories(resnet_logits PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(resnet_logits PRIVATE weft_development)

if(TARGET weft::records AND TARGET weft::vision)
  add_executable(copy_records EXCLUDE_FROM_ALL copy_records.cpp)
  target_include_directories(copy_records PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(copy_records PRIVATE weft_development weft::records weft::vision)
endif()

foreach(model Gpt2 SmolLm2)
  string(TOLOWER ${model}_results program)
  add_executable(${program} EXCLUDE_FROM_ALL language_results.cpp)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${program} PRIVATE WEFT_MODEL=${model})
  target_link_libraries(${program} PRIVATE weft_development)
endforeach()

add_executable(gpt2_lora EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/gpt2.cpp)
target_compile_definitions(gpt2_lora PRIVATE
  WEFT_EXAMPLE_PRECISION=float WEFT_EXAMPLE_PRECISION_NAME="float" WEFT_EXAMPLE_LORA=8)
target_link_libraries(gpt2_lora PRIVATE weft_development)

# clang-tidy reads each source once.
set_target_properties(gpt2_results gpt2_lora PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# clang-tidy reads these two with few layers.
set(WEFT_SHARDING_AT_FULL_SIZE OFF CACHE BOOL "Whether llama_plan and sharded_memory have all their layers")
add_executable(llama_plan EXCLUDE_FROM_ALL llama_plan.cpp)
target_compile_definitions(llama_plan PRIVATE WEFT_DEPTH=$<IF:$<BOOL:${WEFT_SHARDING_AT_FULL_SIZE}>,32,4>)
target_link_libraries(llama_plan PRIVATE weft_development)
if(TARGET weft::mpi)
  add_executable(sharded_memory EXCLUDE_FROM_ALL sharded_memory.cpp)
  target_include_directories(sharded_memory PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(sharded_memory PRIVATE WEFT_DEPTH=$<IF:$<BOOL:${WEFT_SHARDING_AT_FULL_SIZE}>,24,1>)
  target_link_libraries(sharded_memory PRIVATE weft_development weft::mpi)
endif()

add_executable(ulps EXCLUDE_FROM_ALL ulps.cpp)
target_include_directories(ulps PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ulps PRIVATE weft_development)
