"""transformers' PyTorch `BertForSequenceClassification`, on texts sorted by length."""

from typing import Any

import torch
from harness import LEARNING_RATE, race, read_work
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PREDICTION_BATCH = 64


def sorted_batches(tokenizer: Any, texts: list[str], size: int) -> list[tuple[list[int], dict[str, Any]]]:
    """Which texts each batch holds, and its inputs. The tokenizer's own padding is several times slower."""
    backend = tokenizer.backend_tokenizer
    ids = [each.ids[: tokenizer.model_max_length] for each in backend.encode_batch_fast(texts)]
    order, pad, batches = sorted(range(len(ids)), key=lambda i: len(ids[i])), tokenizer.pad_token_id, []
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        longest = len(ids[chosen[-1]])
        padded = torch.tensor([ids[i] + [pad] * (longest - len(ids[i])) for i in chosen], device=DEVICE)
        batches.append((chosen, {"input_ids": padded, "attention_mask": padded != pad}))
    return batches


def main() -> None:
    work = read_work()
    tokenizer, dtype = AutoTokenizer.from_pretrained(work["folder"]), getattr(torch, work["precision"])
    model = AutoModelForSequenceClassification.from_pretrained(work["folder"], attn_implementation="sdpa")
    forward = torch.compile(model.to(DEVICE), dynamic=True) if work.get("compile") else model.to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    labels = torch.tensor(work["labels"], device=DEVICE)

    def train(batch: tuple[list[int], dict[str, Any]]) -> torch.Tensor:
        with torch.autocast(DEVICE, dtype):
            loss = forward(**batch[1], labels=labels[batch[0]]).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        return norm

    @torch.inference_mode()
    def predict(texts: list[str]) -> torch.Tensor:
        found = torch.zeros_like(labels)
        for chosen, inputs in sorted_batches(tokenizer, texts, PREDICTION_BATCH):
            found[chosen] = forward(**inputs).logits.softmax(-1).argmax(-1)
        return found

    timing = {"wait": lambda results: results[-1].tolist(), "device_bytes": lambda: None}
    if work["job"] == "fine-tuning":
        model.train()
        race(work, train, sorted_batches(tokenizer, work["texts"], work["batch_size"]), **timing)
    elif work.get("pipeline"):
        options = {"truncation": True, "batch_size": PREDICTION_BATCH, "device": DEVICE}
        classify = pipeline("text-classification", model=model, tokenizer=tokenizer, **options)
        race(work, classify, [sorted(work["texts"], key=len)], **timing | {"wait": list})
    else:
        model.to(dtype)  # quicker than autocast
        race(work, predict, [work["texts"]], **timing)


if __name__ == "__main__":
    main()
