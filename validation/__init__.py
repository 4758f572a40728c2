"""The evidence that canonpy is right: agreement, calibration and speed."""
