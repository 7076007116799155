"""`python -m losem_sem` is the `losem` command."""

from .cli.main import main

if __name__ == "__main__":
    main()
