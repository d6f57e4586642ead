"""The peer of `http_speed`: hmmlearn behind an async FastAPI route, in its fastest usual form.

The model is built once, bodies and answers are typed so that pydantic's compiled code handles them,
and Uvicorn runs on uvloop and httptools with no access log.
"""

import base64
import os

import numpy as np
import uvicorn
from fastapi import FastAPI
from hmmlearn.hmm import CategoricalHMM
from pydantic import BaseModel

app = FastAPI()
models = {}


class Packed(BaseModel):
    dtype: str
    shape: list[int]
    base64: str


class Request(BaseModel):
    model_id: str
    observations: list[int]


class Answer(BaseModel):
    path: list[int]
    score: float


class PackedRequest(BaseModel):
    model_id: str
    observations: Packed


class PackedAnswer(BaseModel):
    path: Packed
    score: float


@app.post("/decode")
async def decode(request: Request) -> Answer:
    score, path = models[request.model_id].decode(np.array(request.observations)[:, None])
    return Answer(path=path.tolist(), score=score)


@app.post("/decode-packed")
async def decode_packed(request: PackedRequest) -> PackedAnswer:
    given = request.observations
    symbols = np.frombuffer(base64.b64decode(given.base64), given.dtype)
    score, path = models[request.model_id].decode(symbols[:, None])
    text = base64.b64encode(path.astype(np.int8)).decode()
    return PackedAnswer(path=Packed(dtype="int8", shape=[len(path)], base64=text), score=score)


@app.put("/models/{model_id}")
async def register(model_id: str, document: dict) -> None:
    model = models[model_id] = CategoricalHMM(len(document["initial"]))
    model.startprob_ = np.array(document["initial"])
    model.transmat_ = np.array(document["transitions"])
    model.emissionprob_ = np.array(document["emission"]["probabilities"])


@app.get("/health/live")
async def live() -> None:
    pass


if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["STATEPATH_PORT"]), access_log=False)
