# python3 scripts/run.py manual
site_name: losem-sem
docs_dir: ../docs
site_dir: ../site
use_directory_urls: false  # so that the built pages open from a folder, with no server
theme: {name: readthedocs, highlightjs: false}
hooks: [manual_site.py]
markdown_extensions: [tables, fenced_code]
extra_css: [site.css]
validation: {omitted_files: warn, anchors: warn}
nav:
  - index.md
  - Learn: [first-analysis.md]
  - How to:
      - data.md
      - study.md
      - models.md
      - syntax.md
      - comparing.md
      - several-traits.md
      - curves.md
      - smooth.md
      - any-scale.md
      - moderators.md
      - ordinal.md
      - unknown-zygosity.md
      - other-inputs.md
      - figures.md
      - batch.md
      - simulation.md
      - translating.md
      - semopy.md
  - Evidence: [calibration.md, reproductions.md, performance.md]
  - Reference: [api.md, reference.md, mathematics.md, architecture.md]
