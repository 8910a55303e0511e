"""Reading a page without a browser."""

import base64
import gzip
import html
import json
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pandas as pd


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, name, attributes):
        self.builder.start(name, dict(attributes))
        if name in ("meta", "link", "input"):
            self.builder.end(name)

    def handle_endtag(self, name):
        self.builder.end(name)

    def handle_data(self, text):
        self.builder.data(text)


class Page:
    def __init__(self, source):
        parser = _Parser()
        parser.feed(source.split("\n", 1)[1])
        self.root, self.size = parser.builder.close(), len(source.encode())
        self.data = json.loads(gzip.decompress(base64.b64decode(self.part("packed-data").text)))
        self.decoded = html.unescape(source) + json.dumps(self.data, ensure_ascii=False)
        self.pictures = json.loads(self.part("packed-pictures").text)["addresses"]
        self.sections = [section.get("id") for section in self.root.iter("section")]

    @classmethod
    def of(cls, report):
        return cls(report._content.decode())

    def part(self, anchor):
        return self.root.find(f".//*[@id='{anchor}']")

    def text(self, anchor):
        return words(self.part(anchor))

    def cautions(self, anchor):
        return " ".join(map(words, self.part(anchor).findall(".//*[@class='caution']")))

    def sheet(self, name="items"):
        frame = pd.DataFrame({each["name"]: each["values"] for each in self.data["sheets"][name]["columns"]})
        return frame.set_index(frame.columns[0])

    def chips(self, anchor):
        """The ids in each row of cards."""
        ids = self.sheet().index
        rows = [div for div in self.part(anchor).iter("div") if "chips" in div.get("class", "")]
        return [[ids[int(chip.get("data-item"))] for chip in row] for row in rows]


def words(element):
    return " ".join("".join(element.itertext()).split())
