"""The papers' own tables, to show beside a study's results. Accuracies are in per cent."""

from dataclasses import dataclass

FMV, EMN = "FMV-YOLO paper", "EMN-Net paper"
TABLETS = "its authors' tablets"


@dataclass(frozen=True)
class Table:
    source: str
    data: str
    text: str
    """Cells between bars. A row starts with the name of our variant, if we build one."""

    @property
    def columns(self) -> list[str]:
        return self._cells[0][1:]

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        return [(variant, cells) for variant, *cells in self._cells[1:]]

    @property
    def map50(self) -> dict[str, float]:
        """Each of our variants' mAP50 in the paper, as a share; empty if the table has none."""
        if "mAP50" not in self.columns:
            return {}
        column = self.columns.index("mAP50")
        return {name: float(cells[column].split()[0]) / 100 for name, cells in self.rows if name}

    @property
    def _cells(self) -> list[list[str]]:
        lines = self.text.strip("\n").rstrip().splitlines()
        return [[cell.strip() for cell in line.split("|")] for line in lines]


FMV_ATTENTION = Table(
    f"{FMV}, Table 2",
    "GC10-DET",
    """
            | Model   | P    | R    | mAP50 | mAP50-95 | Parameters | GFLOPs
    yolo11n | YOLO11n | 73.4 | 65.2 | 69.5  | 33.3     | 2,584,102  | 6.3
    eca     | +ECA    | 75.2 | 60.6 | 70.5  | 34.9     | 2,335,786  | 6.1
    mca     | +MCA    | 71.0 | 67.0 | 70.4  | 34.6     | 2,335,792  | 6.1
            | +ABMLP  | 67.4 | 63.5 | 69.2  | 34.5     | 2,344,230  | 6.1
    se      | +SE     | 62.9 | 68.6 | 69.3  | 33.9     | 2,423,598  | 6.4
    fca     | +FCA    | 72.2 | 68.2 | 71.2  | 35.3     | 2,401,580  | 6.1
    """,
)
FMV_LOSSES = Table(
    f"{FMV}, Table 3",
    "GC10-DET",
    """
              | Loss               | P    | R    | mAP50 | mAP50-95
    ciou      | CIoU               | 73.4 | 65.2 | 69.5  | 33.3
    diou      | DIoU               | 62.6 | 65.2 | 66.6  | 35.3
    giou      | GIoU               | 65.9 | 68.0 | 69.1  | 34.5
    eiou      | EIoU               | 63.6 | 63.2 | 68.0  | 32.6
    siou      | SIoU               | 71.2 | 63.0 | 69.6  | 35.8
    wiou      | WIoU               | 48.9 | 63.3 | 53.7  | 23.1
    inner-iou | Inner-IoU          | 66.3 | 66.5 | 69.3  | 33.9
    blend-35  | 35% CIoU + 65% NWD | 79.9 | 59.9 | 69.3  | 35.2
    blend-55  | 55% CIoU + 45% NWD | 70.5 | 64.7 | 71.5  | 34.9
    blend-75  | 75% CIoU + 25% NWD | 65.1 | 70.4 | 71.9  | 35.1
    """,
)
FMV_ABLATION = Table(
    f"{FMV}, Table 4",
    "GC10-DET",
    """
                 | Model           | P    | R    | mAP50 | mAP50-95 | Parameters | GFLOPs
    yolo11n      | YOLO11n         | 73.4 | 65.2 | 69.5  | 33.3     | 2,584,102  | 6.3
    fca          | +FCA            | 72.2 | 68.2 | 71.2  | 35.3     | 2,401,580  | 6.1
    msaf         | +MSAF           | 66.4 | 67.7 | 71.3  | 33.9     | 2,807,542  | 6.4
    nwd          | +NWD            | 65.1 | 70.4 | 71.9  | 35.1     | 2,584,102  | 6.3
    vov-gscsp    | +VoV-GSCSP      | 77.3 | 62.4 | 70.7  | 34.5     | 2,603,382  | 5.8
    fca-msaf     | +FCA +MSAF      | 67.2 | 70.4 | 71.7  | 35.3     | 2,625,020  | 6.2
    fca-msaf-nwd | +FCA +MSAF +NWD | 71.3 | 68.6 | 73.7  | 35.9     | 2,625,020  | 6.2
    fmv-yolo     | FMV-YOLO        | 68.9 | 70.2 | 73.4  | 35.0     | 2,644,300  | 5.7
    """,
)
FMV_CLASSES_OF_GC10 = Table(
    f"{FMV}, Table 5",
    "GC10-DET, as AP50 for each class",
    """
             | Model        | Cr   | Rp   | Wf   | Wl   | In   | Ss   | Cg   | Pu   | Ws   | Os
             | Faster R-CNN | 45.8 | 12.9 | 63.7 | 72.4 | 22.5 | 73.1 | 80.0 | 83.4 | 70.3 | 55.2
             | RetinaNet    | 40.2 | 43.9 | 87.0 | 91.5 | 29.7 | 66.4 | 94.3 | 79.6 | 79.1 | 62.0
    yolov5n  | YOLOv5n      | 65.6 | 34.8 | 89.6 | 92.9 | 28.0 | 67.0 | 97.5 | 98.4 | 72.5 | 69.4
    yolov8n  | YOLOv8n      | 62.5 | 15.9 | 85.8 | 91.2 | 30.1 | 63.1 | 92.3 | 96.9 | 74.0 | 73.2
    yolov10n | YOLOv10n     | 43.1 | 14.9 | 85.0 | 88.7 | 28.2 | 56.7 | 87.8 | 94.4 | 73.5 | 57.5
    yolo11n  | YOLO11n      | 54.1 | 43.3 | 90.1 | 88.2 | 22.2 | 61.0 | 96.7 | 97.0 | 77.8 | 64.2
             | WSS-YOLO     | 58.1 | 35.4 | 93.4 | 95.2 | 38.0 | 62.8 | 93.5 | 98.7 | 57.9 | 59.7
    fmv-yolo | FMV-YOLO     | 69.7 | 54.8 | 88.8 | 81.9 | 28.2 | 63.5 | 94.1 | 96.3 | 80.7 | 76.3
    """,
)
FMV_ON_GC10 = Table(
    f"{FMV}, Table 6",
    "GC10-DET",
    """
             | Model        | P    | R    | mAP50 | mAP50-95 | Parameters | GFLOPs | FPS
             | Faster R-CNN | 39.4 | 62.7 | 61.3  | 23.2     | 138.4 M    | 368.2  | 26.3
             | RetinaNet    | 40.9 | 65.1 | 67.5  | 32.7     | 31.6 M     | 10.8   | 32.8
    yolov5n  | YOLOv5n      | 73.8 | 66.2 | 71.6  | 33.4     | 1,772,695  | 4.2    | 222.7
    yolov8n  | YOLOv8n      | 64.9 | 65.3 | 68.5  | 34.6     | 3,007,598  | 8.1    | 158.4
    yolov10n | YOLOv10n     | 63.3 | 59.8 | 63.0  | 31.5     | 2,698,316  | 8.2    | 87.7
    yolo11n  | YOLO11n      | 73.4 | 65.2 | 69.5  | 33.3     | 2,584,102  | 6.3    | 94.2
             | WSS-YOLO     | 66.7 | 72.9 | 72.0  | 37.0     | 3,200,000  | 7.7    | –
    fmv-yolo | FMV-YOLO     | 68.9 | 70.2 | 73.4  | 35.0     | 2,644,300  | 5.7    | 76.3
    """,
)
FMV_CLASSES_OF_NEU = Table(
    f"{FMV}, Table 7",
    "NEU-DET, as AP50 for each class",
    """
             | Model        | Crazing | Inclusion | Patches | Pitted | Rolled-in scale | Scratches
             | Faster R-CNN | 40.0    | 77.1      | 91.6    | 72.7   | 63.4            | 95.7
             | RetinaNet    | 45.9    | 84.2      | 91.1    | 87.4   | 58.6            | 81.5
    yolov5n  | YOLOv5n      | 40.9    | 80.1      | 93.3    | 79.7   | 62.1            | 86.4
    yolov8n  | YOLOv8n      | 47.8    | 82.6      | 93.9    | 84.9   | 60.2            | 94.1
    yolov10n | YOLOv10n     | 44.9    | 77.3      | 93.4    | 85.1   | 64.5            | 89.0
    yolo11n  | YOLO11n      | 45.3    | 82.4      | 95.2    | 88.0   | 68.4            | 93.3
             | WSS-YOLO     | 58.1    | 80.9      | 93.9    | 94.2   | 73.1            | 93.9
    fmv-yolo | FMV-YOLO     | 52.6    | 84.7      | 96.7    | 86.7   | 67.3            | 93.4
    """,
)
FMV_ON_NEU = Table(
    f"{FMV}, Table 8",
    "NEU-DET",
    """
             | Model        | P    | R    | mAP50 | mAP50-95 | Parameters | GFLOPs | FPS
             | Faster R-CNN | 34.8 | 90.2 | 72.9  | 33.5     | 138.4 M    | 368.2  | 37.0
             | RetinaNet    | 52.6 | 73.1 | 73.8  | 34.2     | 31.6 M     | 10.8   | 41.2
    yolov5n  | YOLOv5n      | 66.8 | 71.7 | 73.7  | 39.0     | 1,767,283  | 4.2    | 204.7
    yolov8n  | YOLOv8n      | 75.2 | 72.5 | 77.2  | 44.2     | 3,006,818  | 8.1    | 154.9
    yolov10n | YOLOv10n     | 72.5 | 69.6 | 75.7  | 43.1     | 2,696,756  | 8.2    | 93.2
    yolo11n  | YOLO11n      | 74.8 | 72.8 | 78.8  | 45.0     | 2,583,322  | 6.3    | 106.6
             | WSS-YOLO     | 76.0 | 75.6 | 82.3  | 47.0     | 3,200,000  | 7.7    | –
    fmv-yolo | FMV-YOLO     | 77.7 | 73.0 | 80.2  | 44.9     | 2,644,300  | 5.7    | 96.5
    """,
)
EMN_ABLATION = Table(
    f"{EMN}, Table 1",
    TABLETS,
    """
                    | Model | P | R | mAP50 | AP crack | AP contamination | AP good
    yolov8n         | YOLOv8n | 94.5 | 92.1 | 95.3 ± 0.6 | 93.5 ± 0.8 | 94.8 ± 0.7 | 97.6 ± 0.3
    mobilenetv3     | +MobileNetV3      | 95.2 | 93.4 | 96.1 | 94.2 | 95.8 | 98.3
    ela             | +ELA              | 95.5 | 94.6 | 96.8 | 95.3 | 96.5 | 98.6
    nwd             | +NWD              | 95.8 | 94.2 | 96.5 | 95.6 | 95.4 | 98.5
    mobilenetv3-ela | +MobileNetV3 +ELA | 96.3 | 95.5 | 97.1 | 95.5 | 96.8 | 99.0
    mobilenetv3-nwd | +MobileNetV3 +NWD | 96.0 | 95.2 | 96.9 | 95.8 | 96.2 | 98.7
    ela-nwd         | +ELA +NWD         | 96.8 | 96.1 | 97.4 | 96.1 | 97.1 | 99.0
    emn-net         | EMN-Net | 97.6 | 97.2 | 97.8 ± 0.2 | 96.5 ± 0.3 | 97.6 ± 0.3 | 99.3 ± 0.1
    """,
)
EMN_COMPARISON = Table(
    f"{EMN}, Table 2",
    TABLETS,
    """
             | Model    | Parameters | mAP50 | AP small | AP medium | AP large | FPS
    yolov5n  | YOLOv5n  | 1.86 M     | 91.8  | 76.5     | 90.2      | 96.4     | 140
             | YOLOv7   | 36.9 M     | 95.8  | 79.4     | 94.5      | 98.2     | 45
    yolov10n | YOLOv10n | 2.69 M     | 96.4  | 84.2     | 94.8      | 98.5     | 125
    yolov8n  | YOLOv8n  | 3.01 M     | 95.3  | 81.4     | 93.2      | 98.1     | 95
             | YOLOv8s  | 11.1 M     | 98.2  | 87.1     | 96.1      | 98.9     | 68
    emn-net  | EMN-Net  | 2.36 M     | 97.8  | 88.6     | 96.5      | 98.8     | 118
    """,
)
EMN_ROBUSTNESS = Table(
    f"{EMN}, Table 3",
    f"{TABLETS}, as mAP50",
    "| Model | Clean | Motion 10 | Motion 15 | Motion 20 | Blur 3 | Blur 8"
    """ | Noise 0.005 | Noise 0.01 | Shift
    yolov8n | YOLOv8n | 95.3 | 93.1 | 91.4 | 89.6 | 94.2 | 90.5 | 92.8 | 87.2 | 94.5
    emn-net | EMN-Net | 97.8 | 96.8 | 96.2 | 95.4 | 97.1 | 95.8 | 96.3 | 94.1 | 97.3
    """,
)
