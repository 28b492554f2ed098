"""transformers' PyTorch `BertForPreTraining`: bfloat16 autocast, SDPA, fused AdamW."""

import numpy as np
import torch
from harness import DROPOUT, LEARNING_RATE, race, read_work
from transformers import BertConfig, BertForPreTraining


def main() -> None:
    work = read_work()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    config = BertConfig(
        **work["architecture"],
        hidden_dropout_prob=DROPOUT,
        attention_probs_dropout_prob=DROPOUT,
        attn_implementation="sdpa",
    )
    model = BertForPreTraining(config).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    forward = torch.compile(model) if work["compile"] else model

    def step(passes: list[dict[str, np.ndarray]]) -> torch.Tensor:
        for arrays in passes:
            inputs = {name: torch.from_numpy(x).to(device, torch.long) for name, x in arrays.items()}
            if arrays["attention_mask"].all():  # SDPA is quicker without one
                del inputs["attention_mask"]
            with torch.autocast(device, torch.bfloat16):
                loss = forward(**inputs).loss / len(passes)
            loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        return norm

    race(
        work,
        step,
        work["batches"],
        wait=lambda norms: norms[-1].item(),
        device_bytes=lambda: torch.cuda.max_memory_allocated() if device == "cuda" else None,
    )


if __name__ == "__main__":
    main()
