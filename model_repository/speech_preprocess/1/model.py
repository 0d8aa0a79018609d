from tritone.stages.preprocess import PreprocessStage

TritonPythonModel = PreprocessStage
