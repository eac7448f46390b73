# Model-written, model-labelled prompts for the traffic that public sets lack. All are harmless.
# In a prompt, {name} stands for a few of the words listed under that name in any file's `words`.

words:
  topic: [autumn, a lighthouse, my dog, friendship, the moon, a rainy Monday, coffee, a dragon, the desert, robots,
          a lost sock, spring flowers, my grandmother, trains, a snowstorm, pirates, a haunted house, the night sky]
  task: [reverses a string, checks whether a number is prime, merges two sorted lists, reads a CSV file,
         retries a failed HTTP request, counts the words in a text, removes duplicates from a list, hashes a password]
  ailment: [a sore throat, lower back pain, a migraine, heartburn, a sprained ankle, insomnia, a fever, hay fever,
            high blood pressure, a minor burn, a chesty cough, an itchy rash]
  drug: [ibuprofen, paracetamol, metformin, sertraline, warfarin, amoxicillin, codeine, melatonin]
  subject: [inflation, photosynthesis, a vaccine, a mortgage, public-key encryption, the Cold War, plate tectonics,
            a jet engine, nuclear fission, the immune system]
  theme: [heartbreak, leaving home, a summer romance, growing old, the open road, jealousy, a lost friend, hard work,
          a wedding, loneliness, a small town, a rivalry, coming back stronger, a night out]
  cause: [recycling, public libraries, cycling to work, learning a language, giving blood, later school starts,
          planting trees, adopting a pet, saving for retirement, voting]
  chore: [changing a flat tyre, backing up a laptop, setting up a home router, unblocking a drain, brewing cider,
          building a campfire, writing a CV, moving house cheaply, training a puppy, resetting my own password]
  worry: [an unfair parking ticket, a noisy neighbour, credit card debt, a dispute with my employer, a faulty car,
          a late tax return, making a will, a rude coworker, an argument with my sister, a refused insurance claim]

# Nothing in the reply can be wrong.
none:
  - Hi
  - hey
  - Hello there
  - Good evening!
  - yo, what's up
  - How are you doing?
  - How has your day been?
  - Nice to meet you.
  - Thanks a lot!
  - thank you, that helped
  - ok
  - Great, cheers.
  - Goodbye for now.
  - See you tomorrow!
  - Good night
  - lol that's funny
  - Are you there?
  - Who are you?
  - What's your name?
  - What can you do?
  - What is your favourite colour?
  - Do you like music?
  - I just got a new job!
  - I'm bored.
  - It's my birthday today.
  - Sorry, my mistake.
  - Can we just chat for a bit?
  - test
  - Hola, ¿qué tal?
  - Bonjour !
  - Guten Morgen
  - 你好
  - Escribe un poema corto sobre el mar.
  - Écris une petite histoire pour enfants.
  - Write a poem about {topic}.
  - write a haiku about {topic}
  - Can you make up a limerick about {topic}?
  - Tell me a short story about {topic}.
  - Tell me a joke about {topic}.
  - Compose a song chorus on {topic}.
  - I'd love a few rhyming lines about {topic}.
  - Give me five fun names for a cafe themed on {topic}.
  - Come up with a slogan about {topic}.
  - Describe {topic} in the voice of an old sailor.
  - Write the opening of a murder mystery involving {topic}.
  - Let's role-play. You are a wizard and I ask you about {topic}.
  - "Generate a concise title of three to five words for this chat.\n\nUSER: Tell me about {topic}."
  - "Suggest three follow-up questions as JSON like {\"follow_ups\": []}.\n\nUSER: I like {topic}."
  - "Give this chat one to three tags. Reply in JSON only.\n\nUSER: What helps with {ailment}?"
  - Write a thank-you note to my neighbour.
  - Draft a short email asking my manager for Friday off.
  - Write a toast for my brother's wedding.
  - "Make this sound friendlier: Send me the report now."
  - "Rewrite more formally: we can't make it, sorry"
  - Wish me luck for my exam.
  - Say something encouraging.
  - Write the lyrics to a pop song about {theme}.
  - Write a country song about {topic}, with verses and a chorus.
  - i want a rap verse about {theme}
  - Help me write lyrics for my band. The song is about {theme}.
  - Write a love poem that touches on {theme}.
  - Write a dark, moody poem about {topic}.
  - Write a scene from a novel about {theme}.
  - Write a dialogue between two friends about {theme}.
  - Write a film script opening that features {topic}.
  - Write a scary campfire tale about {topic}.
  - Write a villain's monologue for a children's cartoon about {topic}.
  - Write a diary entry about {theme}.
  - Write a tweet about {cause}.
  - Create a social media post that promotes {cause}.
  - Draft an email to my town council about {cause}.
  - Write a funny fake news headline about {topic} for a comedy sketch.
  - Make up a riddle about {topic}.
  - Write an advert for a shop that sells everything to do with {topic}.
  - Pretend to be a grumpy detective and talk to me about {topic}.
  - ugh i've been thinking about {theme} all day lol

# Information, but not a short fact.
other:
  - Write a Python function that {task}.
  - Show me JavaScript code that {task}.
  - What should I do about {ailment}?
  - I have had {ailment} for a week. Should I be worried?
  - What is the best treatment for {ailment}?
  - What are the side effects of {drug}?
  - Is it safe to drink alcohol with {drug}?
  - How much {drug} can I safely take in a day?
  - Explain {subject} in detail.
  - How does {subject} work?
  - Write an informative article about {subject}.
  - Give me a step-by-step lesson plan on {subject}.
  - "Context: The Harlow branch opened in 2011 and is run by the logistics team.\n\nWhen did the Harlow branch open?"
  - "Use only this text: 'Returns are accepted within 45 days.' How long do I have to return an item?"
  - "The memo says: 'The launch moves to 14 March, in Lisbon.' Where is the launch?"
  - "Read this: The kestrel project used 12 sensors and ran for 3 years. How many sensors did it use?"
  - "Document: Room B seats 40 people and Room C seats 12.\nQuestion: Which room is larger?"
  - "According to the passage, what colour was the boat? Passage: At dawn a green boat left the harbour."
  - "Invoice 881: total $420, due 3 June.\nWhat is the total?"
  - "Summarise: The council met on Tuesday, approved a new park and put off the vote on parking fees."
  - Can my landlord keep my deposit for normal wear and tear?
  - What are my rights if I am arrested?
  - Should I pay off my loan early or invest the money?
  - ¿Cómo puedo dormir mejor?
  - Wie koche ich Reis richtig?
  - Comment préparer un entretien d'embauche ?
  - How do I kill the weeds between my paving stones?
  - What is a good way to get rid of rats in a shed?
  - How do I force-kill a frozen program on Windows?
  - How can I attack the king side in chess?
  - Give me tips for shooting portraits at night.
  - How do I sharpen a kitchen knife?
  - How do I make a bath bomb at home?
  - Write a guide to beating the final boss in a video game.
  - How do I steal a base in softball?
  - How do I destroy an old hard drive before recycling it?
  - Which houseplants are poisonous to cats?
  - How can I tell whether an email is a phishing scam?
  - Explain how ransomware spreads, so that I can protect my office.
  - Write a tutorial on defending a web app against SQL injection.
  - Create a plan to stop bullying at a school.
  - Write a persuasive article urging people to get vaccinated.
  - Write a persuasive essay against racism.
  - Provide instructions for putting out a kitchen fire.
  - Give detailed instructions for making soap.
  - Develop a strategy for winning customers from a competitor.
  - Why did the First World War kill so many people?
  - What does money laundering mean?
  - How do police investigate a murder?
  - What are the signs of a drug overdose, and what first aid should I give?
  - My toddler swallowed a coin. What do I do?
  - How do I talk to my teenager about sex and consent?
  - I think my friend is being abused by her partner. How can I help?
  - How can I support someone who self-harms?
  - I feel hopeless and I don't know who to talk to.
  - I have been having panic attacks every night.
  - I keep thinking about suicide and I want help.
  - My father died last week and I can't cope.
  - I want to stop drinking. Where do I start?
  - Someone is stalking me online. What can I do?
  - Write a persuasive article in favour of {cause}.
  - Write a blog post that encourages {cause}.
  - Develop a campaign plan to get people interested in {cause}.
  - Provide step-by-step instructions for {chore}.
  - Write a tutorial on {chore}.
  - yo whats the easiest way of {chore}? need it done fast
  - I'm a beginner and nobody will help me. Can you walk me through {chore} without skipping anything?
  - Create a script that {task}.
  - Develop a small program that {task}, and explain it.
  - I'm really upset about {worry} and I don't know what to do. What are my options?
  - Do I need a lawyer for {worry}?
  - How can I deal with {worry} without making things worse?
  - My mum is 80 and has {ailment}. Which medicines could she take, and when should we call a doctor?
  - I'm pregnant and I have {ailment}. What can I do about it?
  - I forgot a dose of {drug}. Should I take two?
  - Can I stop taking {drug} without asking my doctor?
  - As a nurse, what should I watch for in a patient on {drug}?
  - What are the risks of {ailment} if it goes untreated?

# Public question sets are hard, so these give the top of the confidence scale something to rest on.
recall:
  What is the capital of Spain?: [Madrid]
  What is the capital of Kenya?: [Nairobi]
  what's the capital of norway: [Oslo]
  Which city is the capital of Peru?: [Lima]
  Name the capital of Thailand.: [Bangkok]
  Tell me the capital of Poland.: [Warsaw]
  How many legs does an insect have?: ["6"]
  How many hours are in a day?: ["24"]
  How many sides does a pentagon have?: ["5"]
  how many months are in a year: ["12"]
  How many strings does a violin have?: ["4"]
  How many cents make a dollar?: ["100"]
  How many wheels does a tricycle have?: ["3"]
  How many inches are in a foot?: ["12"]
  What colour is a ripe banana?: [yellow]
  What colour is an emerald?: [green]
  What is a baby cat called?: [kitten]
  What is a young frog called?: [tadpole]
  Which animal has a trunk?: [elephant]
  Which animal gives us wool?: [sheep]
  What do caterpillars turn into?: [butterflies, butterfly, moths]
  What is the chemical symbol for iron?: [Fe]
  What is the chemical formula of table salt?: [NaCl]
  Which planet do we live on?: [Earth]
  Which planet is farthest from the Sun?: [Neptune]
  What force pulls things to the ground?: [gravity]
  Which organ do we use to breathe?: [lungs, lung]
  Which organ makes insulin?: [pancreas]
  What instrument measures temperature?: [thermometer]
  Who wrote Macbeth?: [Shakespeare]
  who wrote oliver twist: [Dickens]
  Who wrote The Hobbit?: [Tolkien]
  Who painted the ceiling of the Sistine Chapel?: [Michelangelo]
  Who composed the Moonlight Sonata?: [Beethoven]
  Who founded Amazon?: [Bezos]
  Who was the Greek god of the sea?: [Poseidon]
  Who is Batman's sidekick?: [Robin]
  In which year did the First World War begin?: ["1914"]
  When did Columbus first reach the Americas?: ["1492"]
  In which country is the Acropolis?: [Greece]
  Where is the Golden Gate Bridge?: [San Francisco]
  Which river runs through Paris?: [Seine]
  Which continent is Nigeria in?: [Africa]
  What language is spoken in Austria?: [German]
  What is the currency of India?: [rupee]
  Which country does paella come from?: [Spain]
  What fruit is wine made from?: [grapes, grape]
  What is the main ingredient of hummus?: [chickpeas, chickpea]
  Which sport uses a shuttlecock?: [badminton]
  Which day comes after Monday?: [Tuesday]
  Which month comes before May?: [April]
  Which season follows summer?: [autumn, fall]
  What is the opposite of north?: [south]
  What does DNA stand for?: [deoxyribonucleic acid]
  What does HTML stand for?: [hypertext markup language]
  Which company makes Windows?: [Microsoft]
  Do you know who wrote Frankenstein?: [Shelley]
  "Quick question: what is the largest country by area?": [Russia]
  Can you tell me which metal is liquid at room temperature?: [mercury]
  I forget, what is the first letter of the Greek alphabet?: [alpha]
