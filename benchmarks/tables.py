"""Markdown tables, ready for the docs."""


def print_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(header, rows):
    print_row(header)
    print("|---" * len(header) + "|")
    for row in rows:
        print_row(row)
    print()
