"""`convpipe run` from a checkout: python run_pipeline.py configs/digits.yaml"""

import sys

from convpipe.pipeline.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
