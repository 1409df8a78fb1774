"""Mutated project files, dacpac models and SQLCMD scripts never raise."""

import io
import random
import re
import zipfile
from functools import partial

from flowx_rules.languages.sql.definitions import ALL_KINDS
from flowx_rules.loaders.file_tree import SourceFile
from flowx_rules.loaders.repository import RepositoryIndex
from flowx_rules.loaders.sql_projects import SqlSources

ITERATION_COUNT = 300
MODEL = """<?xml version="1.0" encoding="utf-8"?><DataSchemaModel xmlns="urn:dac"><Model>
<Element Type="SqlProcedure" Name="[s].[p]"><Property Name="BodyScript"><Value>DELETE a</Value></Property>
<Relationship Name="Parameters"><Entry><Element Name="[s].[p].[@a]"><Property Name="IsOutput" Value="True" />
</Element></Entry></Relationship></Element>
<Element Type="SqlTable" Name="[s].[t]"><Relationship Name="Columns"><Entry><Element Name="[s].[t].[k]" /></Entry>
</Relationship></Element>
<Element Type="SqlDmlTrigger" Name="[s].[i]"><Relationship Name="Parent"><Entry><References Name="[s].[t]" /></Entry>
</Relationship><Property Name="BodyScript" Value="DELETE b" /></Element></Model></DataSchemaModel>"""
TEXTS = {
    "Other.dacpac": MODEL,
    "db/Shop.sqlproj": """<?xml version="1.0" encoding="utf-8"?><Project><ItemGroup><Build Include="p.sql;x\\*.sql" />
        <Build Remove="old\\**" /><PostDeploy Include="post.sql" />
        <SqlCmdVariable Include="Schema"><DefaultValue>s</DefaultValue></SqlCmdVariable></ItemGroup></Project>""",
    "db/post.sql": ':setvar Name "p"\n:r .\\p.sql\n:r "..\\db\\post.sql"\nUSE [$(Database)]\nGO\n',
    "db/p.sql": "CREATE PROC [$(Schema)].[p] AS DELETE $(Name)\nGO 2\nCREATE TRIGGER i ON t FOR INSERT AS PRINT 1",
    "deploy.yml": "run: sqlpackage /v:Database=${{ parameters.name }} -v Name='p'",
}


def mutate_text(text, generator):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(tokens))
        tokens[start : start + 1] = generator.sample(tokens, generator.randint(0, 2))
    return "".join(tokens)


def make_file(path, text):
    content = text.encode()
    if path.endswith(".dacpac"):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(zipfile.ZipInfo("model.xml"), content, zipfile.ZIP_DEFLATED)
        content = buffer.getvalue()
    *directory, name = path.split("/")
    return SourceFile(tuple(directory), name, lambda: content)


def test_mutated_file_costs_only_its_own_definitions():
    generator = random.Random(7)
    for _ in range(ITERATION_COUNT):
        mutated_path = generator.choice(list(TEXTS))
        texts = TEXTS | {mutated_path: mutate_text(TEXTS[mutated_path], generator)}
        index = SqlSources(RepositoryIndex(make_file(*item) for item in texts.items())).get_index("tsql")
        files = {definition.file for definition in index.find_candidates("p", ALL_KINDS)}
        assert "db/p.sql" in files or mutated_path == "db/p.sql", texts[mutated_path]
        assert "Other.dacpac/model.xml" in files or mutated_path == "Other.dacpac"


def test_corrupt_dacpac_is_read_or_named_in_a_warning():
    generator = random.Random(7)
    original = make_file("Other.dacpac", MODEL).read_bytes()
    for _ in range(ITERATION_COUNT):
        content = bytearray(original)
        start = generator.randrange(len(content))
        content[start : start + generator.randint(1, 4)] = generator.randbytes(generator.randint(0, 4))
        repository = RepositoryIndex([SourceFile((), "Other.dacpac", partial(bytes, content))])
        definitions = SqlSources(repository).get_index("tsql").find_candidates("p", ALL_KINDS)
        assert definitions or any(warning.startswith("Other.dacpac") for warning in repository.warnings), start
