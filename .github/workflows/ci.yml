name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends octave texlive-latex-recommended
      # The site's tests need a browser. GitHub's own runners come with Chrome and its driver.
      - run: command -v chromedriver || sudo apt-get install -y --no-install-recommends chromium chromium-driver
      - run: make test
      - run: .venv/bin/benchmark check detectors/[!_]*.py receivers/[!_]*.py receivers/pusch/[!_]*.py
      - run: make verify PERCENT=3
