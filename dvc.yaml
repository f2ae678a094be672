# `dvc repro` runs these in order, and skips each whose inputs are unchanged.
# The stages marked always_changed look at things that DVC cannot see, and are safe to repeat.
stages:
  version:
    desc: Notes flawline's version, so that an upgrade re-runs what flawline made.
    cmd: flawline --version > flawline.version
    always_changed: true
    outs:
      - flawline.version:
          cache: false

  snapshot:
    desc: Versions the source data, wherever it lies.
    cmd: flawline snapshot --out outputs/source
    always_changed: true
    outs:
      - outputs/source:
          persist: true

  prepare:
    cmd: flawline prepare --out outputs/dataset
    deps: [flawline.version, outputs/source]
    params: [data]
    outs: [outputs/dataset]

  train:
    cmd: flawline train outputs/dataset --out outputs/trained
    deps:
      - flawline.version
      - outputs/dataset/train.json
      - outputs/dataset/val.json
      - outputs/dataset/test.json
    params: [model, train]
    outs: [outputs/trained]

  export:
    cmd: flawline export outputs/trained --data outputs/dataset --out outputs/bundle
    deps: [flawline.version, outputs/trained, outputs/dataset/val.json]
    params: [export, gate.max_escape_rate, gate.max_false_reject_rate]
    outs: [outputs/bundle]

  evaluate:
    cmd: flawline evaluate outputs/bundle --data outputs/dataset --out outputs/evidence
    deps: [flawline.version, outputs/bundle, outputs/dataset/test.json]
    outs: [outputs/evidence]

  promote:
    desc: Gates, registers, promotes and releases.
    cmd: flawline ship outputs/bundle --evidence outputs/evidence --out outputs/decision
    always_changed: true
    deps: [outputs/bundle, outputs/evidence]
    params: [gate, registry, release]
    outs: [outputs/decision]

metrics:
  - outputs/evidence/metrics.json

plots:
  - Losses:
      x: epoch
      y:
        outputs/trained/curves.csv: [box_loss, cls_loss]
  - Accuracy on val:
      x: epoch
      y:
        outputs/trained/curves.csv: [val_map50, val_map50_95]
  - Precision against recall on test:
      template: scatter
      x: recall
      y:
        outputs/evidence/precision_recall.csv: precision
