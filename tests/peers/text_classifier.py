"""Fine-tunes a text classifier in PyTorch, for comparison with `ingrain train --tokenizer`.

    text_classifier.py fortunes FOLDER       writes reviews.csv and test.csv from Debian's fortunes
    text_classifier.py train TRAIN TEST      prints the accuracy on TEST, the seconds and the peak memory

The model is a backbone, the masked mean of its tokens and a new layer. Adam trains all of it, and each batch is padded
to its longest text. Dropout is off, as it is in an exported model. Needs torch and transformers.
"""

import argparse
import csv
import random
import resource
import time
from pathlib import Path

TOPICS = ("computers", "food", "law", "politics")


def write_fortunes(args: argparse.Namespace) -> None:
    chance = random.Random(0)
    parts: dict[str, list[tuple[str, str]]] = {"reviews.csv": [], "test.csv": []}
    for topic in TOPICS:
        pieces = (args.source / topic).read_text(encoding="utf-8").split("\n%\n")
        texts = sorted({" ".join(piece.replace("\b", "").split()) for piece in pieces} - {"", "%"})
        drawn = [(text, topic) for text in chance.sample(texts, 190)]
        parts["reviews.csv"] += drawn[:128]
        parts["test.csv"] += drawn[128:]
    for name, rows in parts.items():
        chance.shuffle(rows)
        with (args.folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "topic"), *rows])


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def train(args: argparse.Namespace) -> None:
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    rows, unseen = read_rows(args.train), read_rows(args.test)
    topics = sorted({row["topic"] for row in rows})
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    body = AutoModel.from_pretrained(args.model, add_pooling_layer=False).eval()
    head = torch.nn.Linear(body.config.hidden_size, len(topics))
    groups = [{"params": body.parameters(), "lr": args.rate}, {"params": head.parameters(), "lr": args.head_rate}]
    optimizer = torch.optim.Adam(groups)

    def run(batch: list[dict[str, str]]) -> tuple[torch.Tensor, torch.Tensor]:
        texts = [row["text"] for row in batch]
        inputs = tokenizer(texts, padding=True, truncation=True, max_length=args.max_length, return_tensors="pt")
        mask = inputs["attention_mask"].unsqueeze(-1)
        pooled = (body(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)
        return head(pooled), torch.tensor([topics.index(row["topic"]) for row in batch])

    wall, processor = time.perf_counter(), time.process_time()
    for epoch in range(args.epochs):
        random.Random(args.seed + epoch).shuffle(rows)
        for first in range(0, len(rows), args.batch_size):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(*run(rows[first : first + args.batch_size])).backward()
            optimizer.step()
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    right = 0
    unseen.sort(key=lambda row: len(row["text"]))
    with torch.no_grad():
        for first in range(0, len(unseen), args.batch_size):
            scores, labels = run(unseen[first : first + args.batch_size])
            right += int((scores.argmax(1) == labels).sum())
    print(f"accuracy {right / len(unseen):.4f}, training {wall:.1f} s ({processor:.1f} s of CPU), peak {peak:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    fortunes = commands.add_parser("fortunes")
    fortunes.add_argument("folder", type=Path)
    fortunes.add_argument("--source", type=Path, default=Path("/usr/share/games/fortunes"))
    fortunes.set_defaults(run=write_fortunes)
    training = commands.add_parser("train")
    training.add_argument("train", type=Path)
    training.add_argument("test", type=Path)
    training.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    training.add_argument("--epochs", type=int, default=3)
    training.add_argument("--batch-size", type=int, default=32)
    training.add_argument("--max-length", type=int, default=512)
    training.add_argument("--rate", type=float, default=5e-5)
    training.add_argument("--head-rate", type=float, default=1e-3)
    training.add_argument("--threads", type=int, default=1)
    training.add_argument("--seed", type=int, default=0)
    training.set_defaults(run=train)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
