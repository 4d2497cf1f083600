import codecs


def test_a_file_is_stored_once_and_stays_listed_under_a_new_version(api, cohort, model, builder):
    api.publish("scored-files", model)
    form = builder.open("/services/scored-files/batches")
    file = {"file": ("Réa <b>.csv", "lit|age\nRéa 1|61\nRéa 2|\n".encode())}
    first, second = (builder.submit(form, {"separator": "pipe"}, file) for _ in range(2))
    assert first.path == second.path

    api.ended(f"/v1{first.path}")
    download = builder.get(f"{first.path}/rows").content
    assert download.startswith(codecs.BOM_UTF8 + b"lit,")
    assert download.removeprefix(codecs.BOM_UTF8) == api.get(f"/v1{first.path}/rows").content

    api.publish("scored-files", api.fit(cohort, "cart"))
    listed = builder.open("/services/scored-files/batches")
    assert [link for link in listed.links if link.startswith("/batches/")] == [first.path]
    assert "Réa <b>.csv 2 rows, version 1" in listed.text

    assert listed.path in builder.open(first.path).links
    api.delete("/v1/services/scored-files").raise_for_status()
    assert listed.path not in builder.open(first.path).links


def test_a_bad_reading_option_is_shown_beside_its_field(heart, builder):
    page = builder.fill(
        f"/services/{heart}/batches", {"encoding": "klingon"}, {"file": ("a.csv", b"age\n61\n")}
    )
    assert "There is no such encoding" in page.text
    assert page.fields["encoding"] == "klingon"
