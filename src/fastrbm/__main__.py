"""`python -m fastrbm`, the same as the `fastrbm` command."""

from fastrbm.cli import main

if __name__ == "__main__":
    main(prog_name="fastrbm")
