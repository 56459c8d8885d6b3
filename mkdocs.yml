site_name: dualgap
site_description: Fast support vector machines that prove how close each fit is to its optimum
theme:
  name: readthedocs
nav:
  - index.md
  - install.md
  - Models:
      - kernel.md
      - linear.md
      - certificates.md
      - search.md
      - validation.md
      - scaling.md
      - explaining.md
      - migrating.md
  - Files and commands:
      - command-line.md
      - tables.md
      - model-files.md
      - export.md
      - libsvm.md
  - Why it works:
      - guide.md
      - lagrange.md
      - plots.md
  - Reference:
      - api.md
      - performance.md
      - architecture.md
markdown_extensions:
  - tables
  - fenced_code
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            force_inspection: true
            inherited_members: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
