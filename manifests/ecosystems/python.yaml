signs: [pyproject.toml, setup.py, manage.py]
# Each worktree gets a .venv of its own, since any other environment would import the code of the user's checkout.
setup:
  # A plain sync would rewrite a stale lock file. So that is installed as it is, and the manifest on top of it.
  - when: facts.manager == "uv"
    run: >-
      {% set sync = "UV_PROJECT_ENVIRONMENT=.venv uv sync" %}
      {% set chosen = facts.extras | flags("--extra") ~ facts.groups | flags("--group") %}
      {% set all = (" --all-packages" if facts.is_workspace else "") ~ chosen %}
      {{ sync }} --locked{{ all }} || { {{ sync }} --frozen{{ all }} && uv pip install --python .venv -r pyproject.toml{{ chosen }}; }
  - {when: facts.manager == "uv" and facts.others, run: 'uv pip install --python .venv{{ facts.others }}'}
  # Poetry would install into an active environment, and installs from a current lock file only.
  - when: facts.manager == "poetry"
    run: >-
      {% set install = "poetry install --no-interaction" ~ facts.extras | flags("--extras") ~ facts.poetry_groups | flags("--with") %}
      unset VIRTUAL_ENV CONDA_PREFIX; export POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true;
      {{ install }} || { poetry lock && {{ install }}; }
  - {when: facts.manager == "poetry" and facts.others, run: '.venv/bin/python -m pip install{{ facts.others }}'}
  # The environment ignores itself, as those of uv and Poetry do.
  - {when: facts.manager == "pip", run: "python3 -m venv .venv && echo '*' >.venv/.gitignore"}
  # That is the first pip to know --group.
  - {when: facts.manager == "pip" and facts.groups, run: ".venv/bin/python -m pip install 'pip>=25.1'"}
  - when: facts.manager == "pip" and (facts.groups or facts.others)
    run: .venv/bin/python -m pip install{{ facts.groups | flags("--group") }}{{ facts.others }}
  # Last and alone: a test tool may bring in a release of this very project, and a file with hashes admits no folder.
  - when: facts.manager == "pip" and facts.is_package
    run: .venv/bin/python -m pip install -e {{ (".[" ~ facts.extras | join(",") ~ "]" if facts.extras else ".") | word }}
  # With this storage, no template renders before the files are collected.
  - when: has("manage.py") and mentions("*settings*.py", "ManifestStaticFilesStorage")
    run: .venv/bin/python manage.py collectstatic --noinput
# The checks that CI runs come first, if set-up installs their tools.
gates:
  - {name: ruff, when: facts.uses_ruff, run: .venv/bin/python -m ruff check --no-fix}
  - {name: lint-migrations, when: has("manage.py"), run: .venv/bin/python manage.py makemigrations --check --dry-run}
  - {name: pytest, when: facts.uses_pytest, run: '.venv/bin/python -m pytest{{ facts.pytest_flags }}'}
  - name: django
    when: has("manage.py") and not facts.uses_pytest
    ci: '\bmanage\.py test\b(.*)'
    run: .venv/bin/python manage.py test{{ found[1] }}
  - {name: django, when: has("manage.py") and not facts.uses_pytest, run: .venv/bin/python manage.py test --noinput}
  # Tests in a package may import each other by its name.
  - name: unittest
    when: facts.test_folder and not facts.uses_pytest and not has("manage.py")
    run: .venv/bin/python -m unittest discover -s {{ facts.test_folder }}{{ " -t ." if has(facts.test_folder ~ "/__init__.py") }}

manifests: [pyproject.toml, setup.py, setup.cfg, uv.lock, poetry.lock, pdm.lock, pixi.lock, Pipfile, Pipfile.lock, environment.yml]
rebuilt: [__pycache__, .pytest_cache, .mypy_cache, .ruff_cache, .hypothesis, .coverage]
tools:
  - signs: [pyproject.toml, setup.py, requirements.txt, pip]
    caches: [{variable: PIP_CACHE_DIR, home: CACHE/pip}]
  - signs: [pyproject.toml, uv, uvx]
    # Through a hard link, a write to the worktree's environment would spoil the cache.
    env: {UV_LINK_MODE: copy}
    without_caches: {UV_NO_CACHE: '1'}
    caches: [{variable: UV_CACHE_DIR, home: XDG/uv}]
  - signs: [poetry.lock, poetry]
    caches: [{variable: POETRY_CACHE_DIR, home: CACHE/pypoetry}, {home: CACHE/virtualenv}]
  - signs: [.pre-commit-config.yaml, pre-commit]
    caches: [{variable: PRE_COMMIT_HOME, home: XDG/pre-commit}]

protected:
  suites: ['**/{test_*,*_test}.py']
  unmutated: ['**/*{_pb2.py,_pb2_grpc.py}', '**/{setup.py,manage.py}']
  runners:
    - '**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,tox.toml,noxfile.py,.coveragerc}'
    - '**/{sitecustomize.py,usercustomize.py}'
  linters:
    - '**/{ruff.toml,.ruff.toml,.flake8,.pylintrc,pylintrc,pylintrc.toml,.isort.cfg,.bandit,.pydocstyle,.style.yapf}'
    - '**/{mypy.ini,.mypy.ini,pyrightconfig.json,ty.toml,pyrefly.toml,tox.ini,tox.toml,noxfile.py}'
  parts:
    pyproject.toml:
      tests: '^tool\.(pytest|coverage|tox|poe|pdm\.scripts|hatch\.envs\.[^.]+\.scripts)$'
      lints: '^tool\.(ruff|mypy|(based)?pyright|ty|pyrefly|pylint|flake8|black|isort|bandit|pydocstyle|codespell)$'
    setup.cfg:
      tests: '^(tool:pytest|coverage|tox|testenv)'
      lints: '^(flake8|mypy|pylint|pycodestyle|pep8|pydocstyle|isort|tool:isort|codespell)'
