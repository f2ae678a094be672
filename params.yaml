# Change a value and run `dvc repro`: only the stages that it affects run again.

data:
  # The folder of labelled images, or a list of folders. It is only ever read.
  source: data/sample
  # Classes that confirm a good part. A model that has one rejects frames without it.
  good_classes: [good]
  # A regular expression for the batch or day in an image's path; each stays in one split.
  group_by: null
  # The share of images for choosing thresholds, where the source has no split of its own.
  val_share: 0.15
  # The share of images for the final measurement, likewise.
  test_share: 0.2

model:
  # flawnet, fmv-yolo, emn-net, yolov5n, yolov8n, yolov10n, yolo11n or yolo26n.
  name: flawnet
  # true downloads the backbone, if the model has one; or a weights file; or false.
  pretrained: true
  # flawnet's grids of anchors: 3, or 1, which is faster but only for large defects. null is 3.
  levels: null
  # fmv-yolo's attention: c2psa, fca, eca, mca or se. Here and below, null is the model's own.
  attention: null
  # Whether fmv-yolo fuses backbone and neck with MSAF.
  msaf: null
  # fmv-yolo's neck blocks: c3k2 or vov-gscsp.
  neck: null
  # The bottlenecks in each of fmv-yolo's four VoV-GSCSP blocks, such as [1, 1, 1, 1].
  neck_depths: null
  # emn-net's backbone: yolov8n or mobilenetv3.
  backbone: null
  # Whether emn-net has ELA attention in its neck.
  ela: null
  # Any model's box loss: ciou, diou, giou, eiou, siou, wiou, inner-iou, nwd or blend.
  box_loss: null
  # CIoU's share of the blend; NWD has the rest.
  blend_alpha: 0.75
  # The distance at which NWD's similarity has fallen to 1/e.
  nwd_constant: 12.8
  # The unit of that distance: stride or pixel.
  nwd_units: stride

train:
  # flawline, or the protocol of a paper: fmv-yolo or emn-net. It decides what auto means below.
  recipe: flawline
  # fresh, or champion to fine-tune the current champion, even with classes added.
  init: fresh
  # Passes over the training images; auto is 40 from pretrained weights and 150 without.
  epochs: auto
  # A longer schedule is shortened to fit this; null for no limit. 2 suits the sample, 30 real data.
  minutes: 2
  # Whether spare minutes go into a second model and a student of both, which gives tighter boxes.
  distil: false
  # The input's long side, a multiple of 32; auto is the least that keeps small defects visible.
  imgsz: auto
  # Whether frames are cut into overlapping tiles; auto does so if shrinking would lose defects.
  tiles: auto
  # The share of good parts on to which a defect is pasted, the rare kinds most often.
  copy_paste: 0
  # Images in a step; auto is 16, or down to 4 for a short schedule on a CPU.
  batch: auto
  # The optimiser's peak rate.
  learning_rate: auto
  # cpu, cuda or cuda:N; auto takes a GPU if there is one.
  device: auto
  # Processes that share each batch; auto is one for each GPU.
  processes: auto
  # How often a checkpoint is saved, from which the same command resumes after a stop.
  checkpoint_minutes: 2
  # Seeds the starting weights, the order of the images and their augmentation.
  seed: 0

export:
  # fp32 or int8; auto takes int8 if it is faster and loses little enough.
  precision: auto
  # The most mAP50 that auto lets int8 lose on val: 0.005 is half a point.
  max_int8_loss: 0.005

gate:
  # The least mAP50 on the test split.
  min_map50: 0.5
  # The most defective parts that may pass, as a share, shown with 95% confidence.
  max_escape_rate: 0.10
  # The most good parts that may be rejected, likewise.
  max_false_reject_rate: 0.10
  # The share of each defect's parts to catch: auto, or 0.9 or {crack: 0.95} with 95% confidence.
  min_class_recall: auto
  # The most mAP50 that a camera fault may cost; auto is 0.2.
  max_robustness_loss: auto
  # The faults that count: also shift, motion_10, blur_3, noise_mild and others in metrics.json.
  camera_faults: [darker, brighter]
  # The most that a frame may take at the 99th percentile, on the evaluating machine.
  max_latency_ms: null
  # The largest model.onnx, in megabytes.
  max_model_mb: null
  # A challenger must be ahead in mAP50, and with 95% confidence not this far behind.
  margin: 0.02
  # Classes renamed since the champion was trained, as {old: new}.
  renamed_classes: {}
  # Checks to skip: false_reject_rate for data without good parts; docs/gate.md lists the rest.
  waive: []
  # manual waits for a person's `flawline promote VERSION`.
  approval: auto

registry:
  # The registered model's name in MLflow, and its experiment's.
  model_name: flawline

release:
  # The stations' s3://BUCKET/PREFIX or folder. If set, the flow ends with a release there.
  to: null
  # The private key that signs releases; `flawline keygen release.key` makes it.
  key: release.key
  # The percentage of stations that get a new champion first; null is all of them.
  canary: null

monitor:
  # The latest frames of each station, which are compared with its baseline.
  window_frames: 20000
  # A station's first frames, or this many from across --reference, are its baseline.
  baseline_frames: 10000
  # With fewer frames than this in either, the answer is null.
  min_frames: 100
  # Leave out frames before this time, after a deliberate change; or a time for each station.
  commissioned: null
  # Multiplies the least change that matters: 2 is quieter, 0.5 keener.
  tolerance: 1.0
  # Without heartbeats, a station this far behind the others is silent; null for never.
  silent_minutes: 30
  # The most frames in a label queue.
  queue_size: 200
  # The queue picks from each station's latest days.
  queue_days: 7

kubeflow:
  # The URL of Kubeflow Pipelines, for `python -m pipelines submit` and `schedule`.
  host: null
  # Your profile's namespace; null for a Kubeflow Pipelines that has one user.
  namespace: null
  # The git URL of this project, without a login. Runs fetch their params and data from it.
  repository: null
  # A branch, a tag or a commit's full hash; HEAD is the default branch.
  revision: HEAD
  # The Kubernetes secret with MLflow's URI, the S3 keys, the git login and the release key.
  secret: flawline
  # The tasks' image, as the cluster can pull it. `make images` builds it.
  image: flawline:cpu
  # The train task's image, unless gpus is 0.
  gpu_image: flawline:cuda
  # GPUs for the train task, on one node.
  gpus: 1
  # What the cluster calls a GPU.
  gpu_resource: nvidia.com/gpu
  # Cores for the train task.
  cpus: 4
  # Memory for the train task.
  memory: 16Gi
  # The part of that memory that may be /dev/shm.
  shared_memory: 4Gi
  # Labels that the train task's node must have, such as {pool: gpu}.
  node_selector: {}
  # Taints that the train task tolerates.
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  # How often a failed or pre-empted task is tried again.
  retries: 3
  # What the study pipeline compares: baselines, fmv-ablation, emn-ablation, attention or losses.
  study: baselines
  # The variants of that study to train; [] for all.
  variants: []
