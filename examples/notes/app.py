"""Notes over HTTP, kept in PostgreSQL."""

import os

import psycopg
from flask import Flask, request

app = Flask(__name__)


def sql(query: str, *values: str) -> list[str]:
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        db.execute("create table if not exists notes (id serial, text text)")
        return [row[0] for row in db.execute(query, values)]


@app.post("/")
def add() -> list[str]:
    return sql("insert into notes (text) values (%s) returning text", request.form["text"])


@app.get("/")
def notes() -> list[str]:
    return sql("select text from notes order by id")
