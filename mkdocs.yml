site_name: noisylab
site_description: Train image classifiers on noisy labels and corrupted images
site_dir: dist/manual
strict: true
use_directory_urls: false  # So that the built site opens from a folder too.
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
hooks: [scripts/manual_hooks.py]

theme:
  name: material
  font: false  # The default font would be fetched from another site.
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Home: index.md
  - Tutorials:
      - From a folder of photos to a model: tutorials/photos.md
      - From a new method to a paper's table: tutorials/method.md
  - How-to guides:
      - install.md
      - photos.md
      - input.md
      - review.md
      - classifier.md
      - shipping.md
      - photo-targets.md
      - params.md
      - tables.md
      - datasets.md
      - features.md
      - extending.md
      - runs.md
      - own-loop.md
      - clusters.md
  - Reference:
      - reference/commands.md
      - reference/params.md
      - reference/methods.md
      - reference/python.md
      - decisions.md
      - images.md
      - noise.md
      - contract.md
      - formats.md
      - changelog.md
  - Explanation:
      - label-scores.md
      - image-problems.md
      - duplicates.md
      - methods.md
      - caching.md
      - reproduction.md
      - performance.md
      - architecture.md
      - contributing.md
