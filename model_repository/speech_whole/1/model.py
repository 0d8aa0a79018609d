from tritone.stages.whole import WholeStage

TritonPythonModel = WholeStage
