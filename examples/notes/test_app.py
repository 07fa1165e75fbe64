from app import app

client = app.test_client()


def test_a_note_is_kept():
    client.post("/", data={"text": "Buy milk"})
    assert "Buy milk" in client.get("/").json
