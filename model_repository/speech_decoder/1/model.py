from tritone.stages.decoder import DecoderStage

TritonPythonModel = DecoderStage
