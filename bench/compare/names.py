"""What the comparison covers. It imports nothing, so it can be read before any library loads."""

OPERATORS = {
    "roi_align": "ROIAlign",
    "roi_align_backward": "ROIAlign backward",
    "multilevel_roi_align": "Pyramid ROIAlign",
    "multilevel_roi_align_backward": "Pyramid ROIAlign backward",
    "roi_pool": "ROIPooling",
    "roi_pool_backward": "ROIPooling backward",
    "max_pool": "MaxPool",
    "max_pool_training": "MaxPool forward and backward",
    "max_pool3d_grad": "MaxPool3DGrad",
}
PEERS = {
    "pytorch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "onednn": "oneDNN",
}
TYPES = ("float32", "float16", "bfloat16")
LAYOUTS = ("planar", "channels_last")
