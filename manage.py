#!/usr/bin/env python
from fluxo.cli import main

if __name__ == "__main__":
    main()
