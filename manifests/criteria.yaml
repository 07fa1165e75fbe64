# The words by which a requirement's criteria are found, in lower case. All else goes by the document's structure.

# A heading or a label with one of these promises criteria.
titles:
  - acceptance criteria
  - acceptance criterion
  - acceptance tests
  - acceptance test
  - acceptance conditions
  - conditions of acceptance
  - conditions of satisfaction
  - 验收标准
  - 验收条件
  - 验收准则
  - 驗收標準
  - 驗收條件
  - 接受标准
  - 受け入れ基準
  - 受け入れ条件
  - 受入基準
  - 受入条件
  - 受入れ基準
  - 인수 조건
  - 인수 기준
  - 수용 기준
  - 수용 조건
  - 수락 기준
  - 승인 기준
  - akzeptanzkriterien
  - abnahmekriterien
  - acceptatiecriteria
  - criterios de aceptación
  - criterios de aceptacion
  - critérios de aceitação
  - critérios de aceite
  - critères d'acceptation
  - criteri di accettazione
  - kryteria akceptacji
  - kabul kriterleri
  - kriteria penerimaan
  - tiêu chí chấp nhận
  - критерии приемки
  - критерии приёмки
  - критерії приймання
  - معايير القبول

# These do too, but only where they stand alone.
short_titles: [acceptance, criteria, ac, acs, 验收, 驗收]

# These say less than criteria do, so they count only where there are none.
weak_titles: [acceptance scenarios, acceptance scenario, success criteria, definition of done, done when, 完成标准, 完了条件, 완료 조건]

# After a title, one of these says what the criteria are for. Any other word makes it a section about them, such as a review.
qualifiers: [for, of, to, in, by, per, and, für, para, pour, de, del, do, da, для]

# A heading or a label with one of these is no group of criteria, even among those.
asides: [out of scope, not in scope, non-goals, non goals, note, notes, question, questions, tasks, subtasks, references,
  dependencies, technical, implementation, files, priority, estimate, definition of done, test plan, user story, 备注, 注意]

# A line with one of these only leads into the list. Any other that ends in a colon is part of each of its items.
lead_ins: [following, criteria, below, 以下, 如下]

# What a form or an author writes where there is nothing to say.
blanks: [no response, none, n/a, tbd, todo, 无, なし]

# These name a scenario, and begin its steps. A whole file or a fenced block of Gherkin may be in any of its languages.
scenarios: [scenario outline, scenario, 场景, 場景, シナリオ, 시나리오, szenario, escenario, cenário, scénario, сценарий]
given: [given, 假如, 假设, 给定, 前提, angenommen, gegeben, dado, dada, étant donné, soit, дано, допустим]
when: [when, 当, もし, wenn, cuando, quando, quand, lorsque, когда, если]
then: [then, 那么, 则, ならば, dann, entonces, então, alors, тогда]
and: [and, but, 并且, 而且, かつ, und, aber, et, mais, pero, mas]
