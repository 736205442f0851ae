from typing import final

@final
class Path: ...
