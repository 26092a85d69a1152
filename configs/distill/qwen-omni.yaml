# NOT RUN. LoRA for Qwen2.5-Omni on spoken questions, with ms-swift 4. See docs/distill.md.
#   ENABLE_AUDIO_OUTPUT=0 swift sft configs/distill/qwen-omni.yaml
# ms-swift wants soundfile, qwen_omni_utils and decord for it.
# Only the language model is tuned: the replies are text, and two voices are too few for an encoder.
model: Qwen/Qwen2.5-Omni-7B
use_hf: true
dataset: runs/speech/chat-audio.jsonl
output_dir: runs/qwen-omni

tuner_type: lora
target_modules: all-linear
lora_rank: 16
lora_alpha: 32
freeze_vit: true
freeze_aligner: true

torch_dtype: bfloat16
learning_rate: 1.0e-4
num_train_epochs: 1
per_device_train_batch_size: 2
gradient_accumulation_steps: 8
save_steps: 100
seed: 0
