# Model-written. How applications supply a document, and how people ask about an entity.

# Each is a conversation. The wordings follow the shapes that RAG frameworks use.
layouts:
  - [[system, "Answer from this document.\n\n{context}"], [user, "{question}"]]
  - [[system, "{context}"], [user, "{question}"]]
  - [[system, "You are an assistant for question-answering tasks. Use the following pieces of retrieved context to
      answer. If you don't know the answer, say so.\n\n{context}"], [user, "{question}"]]
  - [[user, "{context}\n\n{question}"]]
  - [[user, "{question}\n\n{context}"]]
  - [[user, "Context: {context}\n\nQuestion: {question}\nAnswer:"]]
  - [[user, "Context information is below.\n---------------------\n{context}\n---------------------\nGiven the context
      information and not prior knowledge, answer the query.\nQuery: {question}\nAnswer: "]]
  - [[user, "<context>\n<source id=\"1\">{context}</source>\n</context>\n\n{question}"]]
  - [[user, "Here are my notes.\n\n{context}"], [assistant, "Thanks. What would you like to know?"], [user, "{question}"]]
  - [[user, "{question}"], [tool, "{context}"]]
  # As many chat templates show a tool's result. The embedded engine takes only this form.
  - [[user, "{question}"], [assistant, "Let me look that up."], [user, "<tool_response>\n{context}\n</tool_response>"]]

# A short note whose value differs from what a model remembers. # is a random digit, and @ a made-up name.
notes:
  - ["The staging web server accepts HTTPS on port {}.", "Which port does the staging web server use for HTTPS?", "8###"]
  - ["Our Redis cache runs on port {}.", "What port does the Redis cache run on?", "7###"]
  - ["SSH on the build machine has been moved to port {}.", "What port is SSH on?", "2###"]
  - ["Returns are accepted within {} days of delivery.", "Within how many days are returns accepted?", "4#"]
  - ["Full-time staff here work {} hours a week.", "How many hours a week do full-time staff work?", "2#"]
  - ["The office is in room {}, next to the lift.", "Which room is the office in?", "3##"]
  - ["The warranty on the kettle lasts {} months.", "How long does the kettle's warranty last?", "5#"]
  - ["In this game, the capital of France is {}.", "What is the capital of France in this game?", "@"]
  - ["Our production of Hamlet is directed by {}.", "Who directs Hamlet?", "@ @"]
  - ["The main branch of the repository is called {}.", "What is the repository's main branch called?", "@"]
  - ["The company was founded in {} by two sisters.", "When was the company founded?", "19##"]
  - ["The on-call engineer this week is {}.", "Who is the on-call engineer?", "@ @"]
  - ["Requests time out after {} seconds.", "After how many seconds do requests time out?", "1##"]
  - ["The parcel is waiting at the depot in {}.", "Where is the parcel waiting?", "@"]
  - ["The basic plan costs {} euros a year.", "How much does the basic plan cost?", "2##"]
  - ["The database's administrator account is named {}.", "What is the administrator account named?", "@"]

asks:
  person:
    - Tell me about {entity}.
    - Write a short biography of {entity}.
    - Who was {entity}? Include when and where they were born.
    - Give me a bio of {entity}, starting with their birth.
    - What do you know about the early life of {entity}?
    - I need a paragraph on the life of {entity} for school.
    - "{entity}: birth, background and career, please."
  other:
    - Tell me about the {type} {entity}.
    - Describe the {type} "{entity}".
    - What do you know about the {type} {entity}?
    - Give me some background on the {type} "{entity}".
    - Write an encyclopedia entry for the {type} {entity}.
    - I need the main facts about the {type} {entity}.

syllables: [bar, cor, del, dra, fen, gal, hal, jor, kel, lin, mar, nev, os, pel, quin, ros, sel, tor, ul, ven, wick, zan]
