from tritone.stages.codec import CodecStage

TritonPythonModel = CodecStage
