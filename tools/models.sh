# Published models and their texts, for `./dev run` and `./dev parity`. It is part of ./dev, whose functions and folders it uses.
# shellcheck shell=bash disable=SC2154

bert=google-bert/bert-base-cased
gpt2=openai-community/gpt2
smollm2=HuggingFaceTB/SmolLM2-135M-Instruct

# These download models and tokenize text.
install_text_tools() { pip_install "$deps/text" 11 'huggingface_hub==2.*' 'numpy==2.*' 'tokenizers==1.*'; }

# fetch_model NAME FILE...: downloads them into .deps/models/NAME, unless they are there.
fetch_model() {
  local file folder=$deps/models/$1
  for file in "${@:2}"; do
    [[ -f $folder/$file ]] && continue
    install_text_tools
    echo "Downloading $file of $1" >&2
    "$deps/text/bin/hf" download --quiet --local-dir "$folder" "$1" "$file" >/dev/null ||
      fail "$file of $1 could not be downloaded from Hugging Face. You can put a copy in $folder."
  done
}

# tokenizing SCRIPT ARGUMENT...: runs that script of tools/, which prints the path of the tokens.
tokenizing() {
  install_text_tools
  "$deps/text/bin/python" -B "$root/tools/$1.py" "${@:2}"
}

# option KEY DEFAULT [ARGUMENT...]: prints the value of an option that must not be empty.
option() {
  local argument value=$2
  for argument in "${@:3}"; do
    [[ $argument != "$1"= ]] || fail "option $1 must not be empty."
    if [[ $argument == "$1"=* ]]; then value=${argument#*=}; fi
  done
  printf '%s' "$value"
}

# model_folder NAME [ARGUMENT...]: prints what model= names, or else the folder of that published model.
model_folder() {
  local folder
  folder=$(option model "" "${@:2}") || exit
  [[ $folder ]] || fetch_model "$1" config.json tokenizer.json model.safetensors
  echo "${folder:-$deps/models/$1}"
}

# provide_model EXAMPLE [ARGUMENT...]: sets `provided` to the options that name the example's model and its tokens.
provide_model() {
  local argument folder text
  provided=()
  for argument in "${@:2}"; do [[ $argument == --help || $argument == -h ]] && return; done
  case $1 in
    bert_mlm)
      text=$(option text "$root/LICENSE" "${@:2}")
      folder=$(model_folder $bert "${@:2}")
      [[ $text == *.npy ]] || text=$(tokenizing mask_text -- "$folder" "$text" "$deps/tokens")
      provided=("model=$folder" "text=$text") ;;
    gpt2)
      text=$(option text "$root/LICENSE" "${@:2}")
      folder=$(model_folder $gpt2 "${@:2}")
      [[ $text == *.npy ]] || text=$(tokenizing tokenize_text "--text=$text" -- "$folder" "$deps/tokens")
      provided=("model=$folder" "text=$text") ;;
    generate)
      argument=$(option prompt "What is the capital of France?" "${@:2}")
      text=$(option tokens "" "${@:2}")
      folder=$(model_folder $smollm2 "${@:2}")
      [[ $text ]] || text=$(tokenizing tokenize_text "--prompt=$argument" -- "$folder" "$deps/tokens")
      provided=("model=$folder" "tokens=$text") ;;
  esac
}

# TensorFlow 2.22 cannot be imported beside NumPy 2.6, so it has an environment apart from the other peers.
install_loaders() {
  pip_install "$deps/loaders" 12 'tensorflow-cpu==2.22.*' 'numpy==2.4.*' 'torch==2.16.*' 'torchvision==0.29.*' \
    'timm==1.0.*' 'scikit-image==0.26.*'
}

parity_vision() {
  local name
  install_loaders
  for name in resnet18 resnet50; do fetch_model "timm/$name.a1_in1k" model.safetensors; done
  build examples copy_records -DWEFT_USE_RECORDS=ON -DWEFT_USE_VISION=ON
  cmake --build "$root/build/examples" --target resnet_logits >&2
  "$deps/loaders/bin/python" -B "$root/tools/parity_vision.py" "$root/build/examples/tools" "$deps/models/timm"
}

parity_transformers() {
  local python=$deps/peers/bin/python built=$root/build/examples vit=google/vit-base-patch16-224 masked prompt
  install_peers "$deps/peers"
  "$python" -m pip install --quiet --root-user-action=ignore 'scikit-image==0.26.*' 'transformers==5.27.*' >&2 ||
    fail "transformers and scikit-image could not be installed."
  fetch_model $vit config.json model.safetensors
  fetch_model $smollm2 tokenizer_config.json
  provide_model gpt2
  provide_model bert_mlm
  masked=${provided[1]#*=}
  provide_model generate
  prompt=${provided[1]#*=}
  build examples vit_logits -DWEFT_EXAMPLE_PRECISION=float -DWEFT_EXAMPLE_WEIGHTS=float -DWEFT_EXAMPLE_LORA=0
  cmake --build "$built" --target bert_mlm generate gpt2 gpt2_lora gpt2_results smollm2_results >&2
  "$python" -B "$root/tools/parity.py" "$built" "$deps/models/$bert" "$masked" "$deps/models/$vit" \
    "$deps/models/$gpt2" "$deps/models/$smollm2" "$prompt"
}

parity() {
  [[ $# -eq 0 || $* == vision || $* == transformers ]] || fail "parity takes vision, transformers or nothing."
  if [[ ${1:-vision} == vision ]]; then parity_vision; fi
  if [[ ${1:-transformers} == transformers ]]; then parity_transformers; fi
}
