site_name: Gramian
site_description: Fast, exact, self-tuning kernel machines
use_directory_urls: false # so that the built pages also open from local files
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false # it would come from the network; Pygments colours the code instead
  navigation_depth: 3
extra_css: [manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/live_docstrings.py]
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - First tour: index.md
  - The default model: auto.md
  - Which method: choosing.md
  - Command line: command-line.md
  - Tuning: tuning.md
  - Moving to Gramian:
      - From scikit-learn: from-scikit-learn.md
      - From LS-SVMlab: from-ls-svmlab.md
  - Files:
      - Tables: files.md
      - Other formats: other-formats.md
      - Preparing tables: tables.md
      - Images: images.md
      - Spectra: spectra.md
      - Hyperspectral cubes: cubes.md
      - The model file: model-file.md
      - Export: export.md
  - Methods:
      - svm.md
      - least-squares.md
      - rfm.md
      - kernel-fisher.md
      - logistic.md
      - networks.md
  - Studies:
      - compare.md
      - report.md
      - demos.md
      - digits-study.md
      - indian-pines-study.md
  - Verification:
      - Verifiers and galleries: verification.md
      - Gallery commands: galleries.md
      - Error rates: error-rates.md
  - Scale:
      - Many rows: scale.md
      - Dask: dask.md
  - Limits and speed:
      - limits.md
      - benchmarks.md
  - Reference:
      - gramian: reference/gramian.md
      - gramian.plot: reference/plot.md
      - gramian.metrics: reference/metrics.md
      - gramian.datasets: reference/datasets.md
