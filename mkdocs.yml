site_name: fastrbm
site_description: Fast Boltzmann machines, deep belief networks and their relatives
theme:
  name: readthedocs
nav:
  - index.md
  - install.md
  - Boltzmann machines:
      - rbm.md
      - likelihood.md
      - dbn.md
      - dbm.md
      - autoencoder.md
      - sequences.md
  - Spins:
      - annealing.md
      - hopfield.md
      - boltzmann-machine.md
  - Other models:
      - som.md
      - montecarlo.md
      - supervised.md
      - forecasting.md
  - Using them:
      - command.md
      - files.md
      - plots.md
      - model-files.md
      - dask.md
      - promises.md
  - API:
      - api/boltzmann.md
      - api/sequences.md
      - api/spins.md
      - api/som.md
      - api/montecarlo.md
      - api/feedforward.md
      - api/io.md
      - api/plot.md
      - api/core.md
  - The project:
      - figures.md
      - architecture.md
validation:
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false}
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_source: false
