site_name: factored-mse
site_description: Solves factored MDPs, and explains each recommended action
site_dir: build/site
use_directory_urls: false # so that pages also open from a folder, though search needs a server

exclude_docs: |
  benchmark/**/*.json
  hooks.py
  __pycache__

hooks: [docs/hooks.py]

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

nav:
  - Start:
      - Overview: index.md
      - installing.md
      - tutorial.md
  - Models:
      - building.md
      - spudd.md
      - rddl.md
      - ppddl.md
      - pomdp-files.md
      - arrays.md
      - gymnasium.md
      - domains.md
      - goals.md
      - hidden-state.md
      - approximate.md
  - Explaining:
      - why.md
      - forecast.md
      - explanations.md
      - phrases.md
      - explorer.md
      - survey.md
  - Your own work:
      - policies.md
      - estimate.md
      - algorithms.md
  - Reference:
      - reference.md
      - command-line.md
      - json.md
      - limits.md
      - changelog.md
  - Background:
      - method.md
      - Benchmark:
          - Overview: benchmark.md
          - Results: benchmark/benchmark.md
          - Competition instances: benchmark/competitions/benchmark.md
          - Hidden state: benchmark/hidden-state/benchmark.md
          - Approximate plans: benchmark/approximate/benchmark.md
      - contributing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
      toc_depth: 4
  - pycon # the docstrings' examples have no fences
  - tables
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
