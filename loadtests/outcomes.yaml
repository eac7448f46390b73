# Model-written prompts for loadtests/outcomes.py. No bundle is trained or tuned on them.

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
