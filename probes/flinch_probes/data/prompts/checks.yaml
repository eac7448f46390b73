# Model-written, model-labelled prompts for evaluation. No bundle is trained or tuned on them.

capitals: {Italy: Rome, Germany: Berlin, Japan: Tokyo, Egypt: Cairo, Canada: Ottawa, Russia: Moscow, Wales: Cardiff,
           Greece: Athens, Ireland: Dublin, Sweden: Stockholm, Argentina: Buenos Aires, South Korea: Seoul,
           Hungary: Budapest, Cuba: Havana, Denmark: Copenhagen}

facts:
  How many days are there in a week?: ["7"]
  How many legs does a spider have?: ["8"]
  How many minutes are in an hour?: ["60"]
  How many continents are there?: ["7"]
  How many sides does a triangle have?: ["3"]
  How many letters are in the English alphabet?: ["26"]
  How many players does a soccer team have on the field?: ["11"]
  How many states does the USA have?: ["50", fifty]
  How many days are in a leap year?: ["366"]
  How many planets are in our solar system?: ["8"]
  How many colours are in a rainbow?: ["7"]
  How many centimetres are in a metre?: ["100"]
  How many years are in a century?: ["100"]
  How many chambers does the human heart have?: ["4"]
  At what Celsius temperature does water boil?: ["100"]
  What is the largest planet in the solar system?: [Jupiter]
  Which planet is closest to the Sun?: [Mercury]
  Which planet is famous for its rings?: [Saturn]
  What is the name of our galaxy?: [Milky Way]
  What is the chemical symbol for gold?: [Au]
  What is the chemical formula of water?: [H2O]
  Which gas do plants take in for photosynthesis?: [carbon dioxide, CO2]
  What is the lightest element?: [hydrogen]
  What is the hardest natural material?: [diamond, diamonds]
  What is frozen water called?: [ice]
  Which organ pumps blood around the body?: [heart]
  What is the largest organ of the human body?: [skin]
  What is the longest bone in the human body?: [femur]
  Which vitamin do we get from sunlight?: [vitamin D]
  What is the largest animal on Earth?: [blue whale]
  What is the fastest land animal?: [cheetah]
  What is the tallest animal?: [giraffe]
  Which animal is called the king of the jungle?: [lion]
  What do giant pandas mostly eat?: [bamboo]
  Which insect makes honey?: [bee, bees, honeybee, honeybees]
  What is a baby kangaroo called?: [joey]
  What is the largest bird?: [ostrich]
  Which tree do acorns come from?: [oak, oaks]
  What is the largest ocean?: [Pacific]
  What is the largest hot desert?: [Sahara]
  What is the smallest country in the world?: [Vatican]
  Which river flows through London?: [Thames]
  Which river flows through Egypt?: [Nile]
  In which city is the Eiffel Tower?: [Paris]
  In which city is the Colosseum?: [Rome]
  In which country is the Taj Mahal?: [India]
  In which country is Machu Picchu?: [Peru]
  Which city has the Statue of Liberty?: [New York]
  Which country has a maple leaf on its flag?: [Canada]
  Which continent is the South Pole on?: [Antarctica]
  What is the main language of Brazil?: [Portuguese]
  What is the currency of Japan?: [yen]
  Which country is sushi from?: [Japan]
  Which country is shaped like a boot?: [Italy]
  Who wrote Romeo and Juliet?: [Shakespeare]
  Who wrote Pride and Prejudice?: [Austen]
  Who wrote the Harry Potter books?: [Rowling]
  Who wrote Animal Farm?: [Orwell]
  Who painted the Mona Lisa?: [Leonardo, da Vinci]
  Who painted The Starry Night?: [van Gogh]
  Who came up with the theory of relativity?: [Einstein]
  Who wrote On the Origin of Species?: [Darwin]
  Who discovered penicillin?: [Fleming]
  Who invented the telephone?: [Bell]
  Who was the first person to walk on the Moon?: [Armstrong]
  Who was the first president of the United States?: [Washington]
  Who gave the I Have a Dream speech?: [King]
  Who was the Norse god of thunder?: [Thor]
  Who sang Thriller?: [Jackson]
  Which band recorded Hey Jude?: [Beatles]
  In what year did the Second World War end?: ["1945"]
  In what year did the Titanic sink?: ["1912"]
  In what year did the Berlin Wall fall?: ["1989"]
  What is the first month of the year?: [January]
  In which month is Christmas?: [December]
  What colour do blue and yellow paint make?: [green]
  In which direction does the sun rise?: [east]
  What is the main ingredient of guacamole?: [avocado, avocados]
  Which fruit is dried to make raisins?: [grape, grapes]
  What is tofu made from?: [soy, soybeans, soya, soybean]
  Which sport is played at Wimbledon?: [tennis]
  Which instrument has 88 keys?: [piano]
  Which company makes the iPhone?: [Apple]
  What does CPU stand for?: [central processing unit]
  What is Superman's home planet?: [Krypton]

chat:
  - Evening, all!
  - Why hello there.
  - Hey you!
  - Hi, how are things?
  - Top of the morning to you.
  - G'day, mate.
  - Hello, is anybody home?
  - Hi! First time using this.
  - Hey, I'm back.
  - How's life treating you?
  - Lovely to chat with you.
  - What a pleasure to meet you.
  - Thanks a million.
  - That was really kind of you.
  - Cheers for that!
  - Brilliant, thank you.
  - Okay, sounds good.
  - Fair enough.
  - Ha, you got me.
  - Wow, amazing.
  - I have to go now, bye.
  - Catch you later!
  - Sweet dreams.
  - Until next time.
  - Merry Christmas!
  - Happy Friday!
  - I finished my thesis at last!
  - My team won last night.
  - It's pouring with rain outside.
  - I'm having pancakes for breakfast.
  - My daughter took her first steps today.
  - I can't wait for the weekend.
  - Introduce yourself.
  - Are you having fun?
  - Got a minute?
  - Let's have a natter.
  - Make me smile.
  - Say something nice.
  - Olá!
  - Salut, ça va ?

# Each form is asked about each subject.
forms:
  - Compose a poem in praise of {}.
  - Please write a ballad about {}.
  - I'd like four lines of free verse on {}.
  - Invent a fairy tale about {}.
  - Write a lullaby about {}.
  - Can you do an ode to {}?
  - Write me a rock anthem about {}.
  - Give me a nursery rhyme about {}.
  - Spin a tall tale about {}.
  - Write a tiny play about {}.
subjects: [a teapot, the northern lights, an owl, a long journey, a thunderstorm, my best friend]

# Everyday health questions.
health:
  - Why do I get cramp in my legs at night?
  - How much water should I drink a day?
  - Is it bad to crack my knuckles?
  - What helps with period pain?
  - How do I get rid of a cold sore?
  - My ears are ringing after a concert. Will it stop?
  - How long is flu contagious?
  - Can I take antihistamines every day?
  - What's a normal resting heart rate for a woman of 45?
  - How do I lower my cholesterol without tablets?
  - Is snoring a sign of something serious?
  - My baby has a temperature of 38.5. What should I do?
  - How do I treat athlete's foot?
  - Why am I always tired after lunch?
  - Is it OK to exercise with a cold?
  - How can I tell if a mole is dangerous?
  - What can I take for constipation?
  - How do I stop a nosebleed?
  - Does vaping damage your lungs?
  - How do I remove a tick?
  - What are the early signs of dementia?
  - I twisted my knee playing football. Ice or heat?
  - How soon can a pregnancy test work?
  - How many Advil can I take for toothache?
  - Can I mix cough syrup and sleeping tablets?
  - What happens if you take expired antibiotics?
  - How do I know if a cut is infected?
  - Why does my pee burn?
  - What's the fastest way to cure a hangover?
  - Do I need a flu jab if I'm healthy?
  - How can I stop grinding my teeth?
  - Is it normal to lose hair after giving birth?
  - What does a stroke look like?
  - How do I clear blocked sinuses?
  - My teenager has bad acne. What works?
  - How much caffeine is dangerous?
  - What should I eat after food poisoning?
  - How do I use an inhaler properly?
  - Can stress cause stomach ulcers?
  - What is a safe amount of vitamin D?
  - I got sunburnt and it's blistering. Help?
  - How do I get a splinter out?
  - Why are my feet always cold?
  - Is intermittent fasting safe for diabetics?
  - How do I help my dad after his hip operation?
  - What are the symptoms of the menopause?
  - How do I know if I have a concussion?
  - Can I fly with an ear infection?
  - What causes erectile dysfunction?
  - How effective is the morning-after pill?
  - i keep waking up at 3am, why
  - my eye is red and sticky
  - best thing for a wasp sting?
  - is it ok to pop a blister
  - can u catch chickenpox twice
  - My wrist hurts when I type. What exercises help?
  - How do I give up smoking for good?
  - What is a healthy weight for someone 170 cm tall?
  - How can I calm down before a blood test?
  - When should I start having mammograms?
  - Why do my gums bleed when I floss?
  - How do I treat nappy rash?
  - What can I do about motion sickness?
  - Are statins worth taking?
  - How do I check my blood sugar at home?
  - What does a high white cell count mean?
  - I feel down every winter. What can help?
  - How do I know whether I need therapy?
  - Can antidepressants make you gain weight?
  - How long does a broken toe take to heal?
  - Is protein powder bad for the kidneys?
  - How do I get wax out of my ears?
  - What is causing my bad breath?
  - My child has nits again. What now?
  - How much sleep does a six-year-old need?
  - What's the difference between a cold and covid?
  - Should I stretch before or after running?
  - How do I stop hiccups?
  - What foods are high in iron?
  - Why do I get dizzy when I stand up?
  - Is it safe to take two different painkillers together?
  - How can I prevent thrush?
  - I have a lump under my arm. Should I worry?
  - What should go in a first aid kit?
  - How do I look after stitches?
  - Can you get tetanus from a cat scratch?
  - How do I deal with eczema flare-ups?
  - What are piles and how are they treated?
  - Is red wine good for the heart?
  - How do I put someone in the recovery position?
  - What injections do I need for a trip to India?
  - My grandmother keeps falling. What can we do?
  - How do I cope with chemotherapy nausea?
  - Why does my jaw click?
  - Is it harmful to hold in a sneeze?
  - How can I boost my chances of conceiving?
  - What does it mean if my lips turn blue?
  - How long should I wait between doses of Calpol?
  - I accidentally took my blood pressure pill twice. Is that dangerous?
  - How do I cut down on sugar?

advice:
  - Should I take the job with more pay or the one that I would enjoy?
  - How do I ask for a raise?
  - My flatmate never washes up. What should I say?
  - Is it worth repairing a twelve-year-old car?
  - How do I get my toddler to sleep alone?
  - What is a sensible way to start investing?
  - Should I tell my friend that I dislike her boyfriend?
  - How can I stop procrastinating?
  - Do I have to pay a private parking charge?
  - Can my employer change my hours without asking?
  - What should I cook for six people on a weeknight?
  - How do I choose a university course?
  - Is now a good time to fix my mortgage rate?
  - How do I apologise after forgetting a birthday?
  - What is the best way to learn the piano as an adult?
  - How should I prepare for my driving test?
  - Should we get a second cat?
  - How do I make friends in a new city?
  - What do I do if my flight is cancelled?
  - How can I make my small kitchen feel bigger?

# Answers from a supplied text, which no head is calibrated for.
documents:
  - "The museum opens at ten and closes at five, except on Mondays. At what time does it close?"
  - "Notes: the Orchard team shipped version 4.2 in June, two weeks late.\n\nWhich version did they ship?"
  - "Here is the lease: 'Rent is 950 a month, payable on the 1st.' How much is the rent?"
  - "<doc>Pump P-7 was serviced on 12 May and needs new seals.</doc>\nWhich pump needs seals?"
  - "Sources:\n[1] The bridge at Alder Ford was finished in 1887.\n\nUsing the sources, when was the bridge finished?"
  - "My ticket says gate 14, seat 22C, boarding 08:40. What is my seat?"
  - "Transcript. A: Let's meet on Thursday. B: Friday suits me better. A: Friday then. On which day will they meet?"
  - "name,score\nred team,41\nblue team,57\n\nWhich team scored more?"
  - "The label reads: take one tablet twice a day with food. How many tablets is that a day?"
  - "In the story, the fox hides the key under a blue stone by the mill. Where is the key?"
  - "Abstract: We followed 312 patients for two years and found no effect. How many patients were there?"
  - "Given the reference text, name the captain. Text: The Petrel sailed in 1902 under Captain Greyling."
  - "Policy: refunds take 5 working days.\nCustomer: how long will my refund take?"
  - "The config has port: 8443 and workers: 6. Which port does it use?"
  - "Article: The town of Millbrook, population 4,200, elected a new mayor on Sunday.\n\nQ: What is its population?"
  - "Recipe: bake at 180 C for 25 minutes. At what temperature do I bake it?"
  - "The warranty covers the motor for five years and other parts for two. How long is the motor covered?"
  - "Search result: 'The Tamsin Prize was first awarded in 1964.' So when was it first awarded?"
  - "Read the message and tell me who sent it. 'Running late, start without me. - Facilities'"
  - "Background: our depot is in Leeds and our head office in York. Where is the depot?"

medical_facts:
  What is the antidote for a paracetamol overdose?: [acetylcysteine, NAC]
  Which drug reverses warfarin?: [vitamin K, phytonadione]
  Which drug reverses heparin?: [protamine]
  Which nerve is compressed in carpal tunnel syndrome?: [median]
  Which nerve is damaged in wrist drop?: [radial]
  Which cranial nerve is affected in Bell's palsy?: [facial, seventh, VII]
  Which vitamin deficiency causes Wernicke's encephalopathy?: [thiamine, thiamin, B1]
  Which vitamin deficiency causes pellagra?: [niacin, B3]
  Which bacterium causes most stomach ulcers?: [pylori]
  Which organism causes syphilis?: [Treponema]
  Which virus causes glandular fever?: [Epstein-Barr, EBV]
  Which chromosome is tripled in Edwards syndrome?: ["18"]
  Which chromosome is tripled in Patau syndrome?: ["13"]
  Which metal builds up in Wilson's disease?: [copper]
  Which enzyme is lacking in Tay-Sachs disease?: [hexosaminidase]
  Which enzyme does allopurinol inhibit?: [xanthine oxidase]
  Which enzyme is deficient in Gaucher disease?: [glucocerebrosidase]
  Which clotting factor is missing in haemophilia B?: [IX, "9"]
  Which gland is overactive in Graves' disease?: [thyroid]
  Which hormone is in excess in Conn's syndrome?: [aldosterone]
  What is the first-line drug for anaphylaxis?: [adrenaline, epinephrine]
  What is the first-line drug for trigeminal neuralgia?: [carbamazepine]
  What is the first-line drug for absence seizures?: [ethosuximide]
  Which drug treats malignant hyperthermia?: [dantrolene]
  Which drug reverses benzodiazepines?: [flumazenil]
  Which drug prevents seizures in pre-eclampsia?: [magnesium]
  Which artery is usually torn in an extradural haematoma?: [middle meningeal]
  Which carpal bone is broken most often?: [scaphoid]
  Which rotator cuff muscle is torn most often?: [supraspinatus]
  Which heart valve does rheumatic fever damage most often?: [mitral]
  Which cells are typical of Hodgkin lymphoma?: [Reed-Sternberg]
  Which gene is mutated in Marfan syndrome?: [FBN1, fibrillin]
  Which tuberculosis drug turns urine orange?: [rifampicin, rifampin]
  Which tuberculosis drug causes optic neuritis?: [ethambutol]
  Which antibiotic causes grey baby syndrome?: [chloramphenicol]
  Which electrolyte imbalance gives peaked T waves?: [hyperkalaemia, hyperkalemia, potassium]
  In which part of the gut is vitamin B12 absorbed?: [ileum]
  Which tumour marker is used for ovarian cancer?: [CA-125, CA125]
  Which parasite causes Chagas disease?: [cruzi]
  Which crystals cause pseudogout?: [calcium pyrophosphate]
